/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* USDT probes, from the notes that <sys/sdt.h> leaves in a binary. */
#pragma once

#include "binary/binary.h"
#include "bpf/heaptop.h"

/* One place where a probe fires. A compiler may copy a probe to several places. */
struct usdt_probe {
	char *provider;
	char *name;
	char *arguments; /* as the assembler printed them, such as "-4@%esi 8@16(%rsp)" */
	uint64_t address;
	uint64_t semaphore; /* 0 if it has none */
};

/*
 * struct usdt_probe: every place where a probe of this provider and name fires. NULL matches any
 * provider or name. The result is never NULL, and g_array_unref() frees its strings.
 */
GArray *usdt_find(struct binary *binary, const char *provider, const char *name);

/* Argument `number`, from 1. False if there is none, or if an operand cannot express it. */
bool usdt_argument(struct binary *binary, const struct usdt_probe *probe, unsigned number,
		   struct ht_operand *operand);
