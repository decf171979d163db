/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Measures what a trap costs on this machine, on instructions of heaptop's own. */
#pragma once

#include "trace/kernel.h"

/* Attaches the probes, appending to `links`, and stores the costs in the kernel's status. */
int calibration_start(struct kernel *kernel, uint32_t own_slot, GArray *links);

/*
 * Measures the cost of an emulated instruction again, as it drifts with clock speed and with the
 * neighbours' load. Returns how long it kept others off `cpu`.
 */
uint64_t calibration_refresh(struct kernel *kernel, int cpu);
