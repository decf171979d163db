/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Measures what a trap costs on this machine, on two instructions of heaptop's own. */
#pragma once

#include "trace/kernel.h"

/* Attaches the probes, appending to `links`, and stores both costs in the kernel's status. */
int calibration_start(struct kernel *kernel, uint32_t own_slot, GArray *links);

/* Measures the common cost again: it drifts with clock speed and with the neighbours' load. */
void calibration_refresh(struct kernel *kernel);
