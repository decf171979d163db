/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The small numbers by which BPF knows heaps and collectors. Any thread may use these. */
#pragma once

#include "runtime/plan.h"

/* 0 if all are taken. Plans that agree in name and source share an id. */
uint8_t heap_id(const struct heap_plan *heap);
/* NULL for an id that was never handed out. */
const struct heap_plan *heap_by_id(uint8_t id);

uint8_t collector_id(const char *runtime);
