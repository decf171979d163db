/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Measures what a trap costs on this machine, on instructions of heaptop's own. */
#pragma once

#include "trace/kernel.h"

/* Attaches the probes, appending to `links`, and stores the costs in the kernel's status. */
int calibration_start(struct kernel *kernel, uint32_t own_slot, GArray *links);

/* Measures one kind of trap again, on `cpu`: costs drift with clock speed and neighbours' load. */
void calibration_refresh(struct kernel *kernel, int cpu, enum ht_trap trap);
