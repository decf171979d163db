/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Parsers for the values of options, as struct option_usage calls them. */
#pragma once

const char *value_flag(const char *text, void *flag);
const char *value_text(const char *text, void *string);
const char *value_count(const char *text, void *number);
const char *value_time(const char *text, void *ns);
const char *value_size(const char *text, void *bytes);
const char *value_percent(const char *text, void *percent);
const char *value_format(const char *text, void *format);
const char *value_column(const char *text, void *column);
const char *value_address(const char *text, void *address);
const char *value_labels(const char *text, void *options);

/* These append, so their options can be repeated. */
const char *value_pids(const char *text, void *array);
const char *value_name(const char *text, void *list);
const char *value_program(const char *text, void *list);
