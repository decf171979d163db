/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Except with G1, JDK 8 has code that allocates without events: C1's refills its own TLAB, and the
 * interpreter goes past a full one. So threads are also polled, from their start or first event.
 */
#pragma once

#include "profile/hotspot/mix.h"
#include "profile/hotspot/watch.h"

struct follower;

struct follower *follower_new(struct jvm *jvm, struct mix *mix, struct watch *watch);
void follower_free(struct follower *follower);

void follower_note_start(struct follower *follower, const struct ht_jvm_record *start);
/* If a poll has taken over the event's span, that is moved to the event's silent bytes. */
void follower_note_event(struct follower *follower, struct ht_jvm_record *event);
/* The `jvm` must be set to the present, as for a record. */
void follower_poll(struct follower *follower);
