// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/usdt.h"

#include "binary/code.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3
#define MAX_NOTE_BYTES (16 << 20)

/* A note starts with these, and goes on with the provider, name and arguments as C strings. */
struct note_addresses {
	uint64_t probe;
	uint64_t base; /* of .stapsdt.base at link time; tools that move sections leave it stale */
	uint64_t semaphore;
};

static void clear_probe(void *element)
{
	struct usdt_probe *probe = element;

	g_free(probe->provider);
	g_free(probe->name);
	g_free(probe->arguments);
}

/* The strings of the result point into the note. */
static bool parse_note(char *note, size_t size, uint64_t base, struct usdt_probe *probe)
{
	char **strings[] = {&probe->provider, &probe->name, &probe->arguments};
	struct note_addresses addresses;
	size_t at = sizeof(addresses);
	uint64_t shift;

	if (size < at)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++) {
		const char *end = memchr(note + at, '\0', size - at);

		if (!end)
			return false;
		*strings[i] = note + at;
		at = end + 1 - note;
	}
	memcpy(&addresses, note, sizeof(addresses));
	shift = base && addresses.base ? base - addresses.base : 0;
	probe->address = addresses.probe + shift;
	probe->semaphore = addresses.semaphore ? addresses.semaphore + shift : 0;
	return true;
}

GArray *usdt_find(struct binary *binary, const char *provider, const char *name)
{
	GArray *probes = g_array_new(FALSE, FALSE, sizeof(struct usdt_probe));
	size_t offset = 0, owner, description;
	GElf_Shdr notes, base;
	GElf_Nhdr header;
	Elf_Data *data;

	g_array_set_clear_func(probes, clear_probe);
	if (!binary_section(binary, ".note.stapsdt", &notes) || notes.sh_size > MAX_NOTE_BYTES)
		return probes;
	if (!binary_section(binary, ".stapsdt.base", &base))
		base.sh_addr = 0;
	data = elf_getdata_rawchunk(binary_elf(binary), (int64_t)notes.sh_offset, notes.sh_size,
				    ELF_T_NHDR);
	while (data && (offset = gelf_getnote(data, offset, &header, &owner, &description))) {
		char *bytes = data->d_buf;
		struct usdt_probe probe;

		if (header.n_type != NOTE_TYPE || header.n_namesz != sizeof(NOTE_OWNER) ||
		    memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) != 0 ||
		    !parse_note(bytes + description, header.n_descsz, base.sh_addr, &probe))
			continue;
		if ((provider && !g_str_equal(provider, probe.provider)) ||
		    (name && !g_str_equal(name, probe.name)) ||
		    !binary_is_code(binary, probe.address))
			continue;
		probe.provider = g_strdup(probe.provider);
		probe.name = g_strdup(probe.name);
		probe.arguments = g_strdup(probe.arguments);
		g_array_append_val(probes, probe);
	}
	return probes;
}

/* `name` is in AT&T syntax, without the percent sign. */
static enum ht_register register_named(const char *name)
{
	for (ZydisRegister reg = ZYDIS_REGISTER_AL; reg <= ZYDIS_REGISTER_R15; reg++) {
		bool second_byte = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;

		if (!second_byte && g_str_equal(name, ZydisRegisterGetString(reg)))
			return code_register(reg);
	}
	return HT_REGISTERS;
}

/* Adds up a displacement such as "-8", "state+16" or "16+state". */
static bool parse_displacement(struct binary *binary, const char *text, uint64_t *sum,
			       unsigned *symbols)
{
	while (*text) {
		size_t length = 1 + strcspn(text + 1, "+-");
		g_autofree char *term = g_strndup(text, length);
		char *end;

		*sum += g_ascii_strtoull(term, &end, 0);
		if (*end) {
			const struct symbol *symbol = binary_symbol(binary, term + (*term == '+'));

			if (!symbol)
				return false;
			*sum += symbol->address;
			++*symbols;
		}
		text += length;
	}
	return true;
}

/* "DISPLACEMENT(%REGISTER)", which it cuts into its parts. */
static bool parse_memory(struct binary *binary, char *text, struct ht_operand *operand)
{
	char *opening = strstr(text, "(%");
	uint64_t displacement = 0;
	unsigned symbols = 0;

	if (!opening || !g_str_has_suffix(text, ")"))
		return false;
	text[strlen(text) - 1] = '\0';
	*opening = '\0';
	if (!parse_displacement(binary, text, &displacement, &symbols))
		return false;
	operand->loads = 1;
	operand->offset[0] = (int64_t)displacement;
	if (g_str_equal(opening + 2, "rip")) {
		operand->base = HT_BASE_IMAGE;
		return symbols == 1;
	}
	operand->base = HT_BASE_REGISTER;
	operand->index = register_named(opening + 2);
	return !symbols && operand->index != HT_REGISTERS;
}

static bool parse_location(struct binary *binary, char *text, struct ht_operand *operand)
{
	char *end;

	switch (*text) {
	case '$':
		operand->base = HT_BASE_ZERO;
		operand->offset[0] = (int64_t)g_ascii_strtoull(text + 1, &end, 0);
		return end > text + 1 && !*end;
	case '%':
		operand->base = HT_BASE_REGISTER;
		operand->index = register_named(text + 1);
		return operand->index != HT_REGISTERS;
	default:
		return parse_memory(binary, text, operand);
	}
}

bool usdt_argument(struct binary *binary, const struct usdt_probe *probe, unsigned number,
		   struct ht_operand *operand)
{
	g_auto(GStrv) arguments = g_strsplit(probe->arguments, " ", (int)number + 1);
	struct ht_operand parsed = {0};
	int64_t size; /* negative for a signed value */
	char *location;

	if (!number || number > g_strv_length(arguments))
		return false;
	size = g_ascii_strtoll(arguments[number - 1], &location, 10);
	if (*location != '@' || size < -8 || size > 8 || __builtin_popcountll(ABS(size)) != 1 ||
	    !parse_location(binary, location + 1, &parsed))
		return false;
	parsed.size = ABS(size) % sizeof(uint64_t);
	parsed.is_signed = size < 0;
	*operand = parsed;
	return true;
}
