/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the fuzzers share. */
#pragma once

#include "runtime/plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes the start off the input. */
uint32_t fuzz_take_number(const uint8_t **data, size_t *size);

/* A descriptor of a file that holds these bytes. */
int fuzz_file(const uint8_t *data, size_t size);

/* The real file that FUZZ_BINARY names, or NULL if it cannot be read as ELF just now. */
struct binary *fuzz_open_binary(void);

/* The plans of every adapter and sampler, with probes that the user names too. */
GPtrArray *fuzz_plans(struct binary *binary, bool exact);

/* faults.c: until faults_end(), pread() is damaged as the input says, within its first `period`. */
void faults_begin(const uint8_t *data, size_t size, size_t period);
/* Returns how many reads there were. */
size_t faults_end(void);
/* The same for another kind of read, which has given `size`. Returns the size that it now has. */
ssize_t faults_apply(void *buffer, ssize_t size);
