/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Except with G1, JDK 8's interpreter puts instances past a full TLAB, without events. Walks of
 * eden and glimpses tell what those are. Threads are polled, so that the glimpses come in time.
 */
#pragma once

#include "profile/hotspot/mix.h"
#include "profile/hotspot/watch.h"

struct follower;

/* To g_free(). */
struct follower *follower_new(struct jvm *jvm, struct mix *mix, struct watch *watch);

void follower_note_start(struct follower *follower, const struct ht_jvm_record *start);
/* Takes the silent bytes out of the event if it can tell their types. */
void follower_note_event(struct follower *follower, struct ht_jvm_record *event);
/* The `jvm` must be set to the present, as for a record. */
void follower_poll(struct follower *follower);
