VERSION := 0.3.0
BUILD ?= build
ARCH := $(shell uname -m)

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

CLANG ?= clang
# Ubuntu's /usr/sbin/bpftool only runs the tool of the running kernel, though any will do.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes $(if $(CI),-Werror)

# Expanded late: `make demo` and `make test` may still have to install these.
PACKAGES := libbpf libelf libdw glib-2.0 jansson ncursesw libmicrohttpd libprotobuf-c libcap zlib
USER_CPPFLAGS = -std=gnu11 -D_GNU_SOURCE -DHEAPTOP_VERSION='"$(VERSION)"' \
	-DHEAPTOP_LIBDIR='"$(LIBDIR)/heaptop"' -Iuser -I. -Ivmlinux/$(ARCH) -isystem $(BUILD) \
	$(eval PACKAGE_CFLAGS ?= $$(shell pkg-config --cflags $(PACKAGES)))$(PACKAGE_CFLAGS:-I%=-isystem %)
USER_LIBS = $(shell pkg-config --libs $(PACKAGES)) -lZydis -liberty -lm -pthread
BPF_CPPFLAGS := -target bpf -mcpu=v3 -std=gnu11 -I. -Ivmlinux/$(ARCH) \
	-idirafter /usr/include/$(ARCH)-linux-gnu

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
CLI_SOURCES := $(wildcard user/cli/*.c)
CORE_SOURCES := $(filter-out user/cli/% user/preload/%,$(wildcard user/*/*.c user/*/*/*.c))
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/%.o)
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)
CORE_OBJECTS := $(CORE_SOURCES:%.c=$(BUILD)/%.o)
SKELETON := $(BUILD)/heaptop.skel.h

.DELETE_ON_ERROR:
.PHONY: all clean

all: $(BUILD)/heaptop

-include $(wildcard user/*/*.mk tests/*.mk examples/*.mk packaging/*.mk)

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CPPFLAGS) $(filter-out -Wmissing-prototypes,$(WARNINGS)) -O2 -g -MMD -MP -c $< -o $@

$(BUILD)/heaptop.bpf.o: $(BPF_OBJECTS)
	$(BPFTOOL) gen object $@ $^

$(SKELETON): $(BUILD)/heaptop.bpf.o
	$(BPFTOOL) gen skeleton $< name heaptop_bpf > $@

$(BUILD)/user/trace/kernel.o: $(SKELETON)

$(BUILD)/user/%.o: user/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Everything but the command line, for the unit tests and fuzzers to link as well.
$(BUILD)/libheaptop.a: $(CORE_OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/heaptop: $(CLI_OBJECTS) $(BUILD)/libheaptop.a
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed $^ $(USER_LIBS) -o $@

clean:
	$(RM) -r $(BUILD)

-include $(BPF_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d) $(CORE_OBJECTS:.o=.d)
