/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What top remembers between snapshots: each row's rates, and each process's last pauses. */
#pragma once

#include "output/rows.h"

struct history;

struct history *history_new(void);
void history_free(struct history *history);

/* One refresh adds its rows and pauses, then forgets the rows that were not among them. */
void history_add_rows(struct history *history, const GArray *rows);
void history_add_pauses(struct history *history, const GArray *pauses);
void history_end_refresh(struct history *history);

void history_forget_pauses(struct history *history);

/* The row's last rates against the highest of them, newest on the right. To g_free(). */
char *history_sparkline(const struct history *history, const struct row *row, unsigned width);

/* struct pause_report, oldest first, or NULL. */
const GArray *history_pauses(const struct history *history, uint64_t process_id);
