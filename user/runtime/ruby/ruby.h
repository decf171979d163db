/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the Ruby adapter. A plan's facts are an operand: the address of GC.count. */
#pragma once

#include "runtime/plan.h"

/* False if the collector's code is not what it knows. */
bool ruby_plan_pauses(struct plan *plan);
