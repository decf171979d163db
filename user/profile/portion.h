/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples that tell only how a count of bytes is to be shared out. That count comes at the end. */
#pragma once

#include "profile/profile.h"

/* Starts as zeros. */
struct portion {
	double bytes;
	GHashTable *shares;
};

/* Samples are told apart by thread, stack and type. The type must be the profile's own text. */
void portion_add(struct portion *portion, const struct sample *sample, uint64_t count);

/* Adds the samples to the profile, with weights that add up to `bytes`. */
void portion_share_out(const struct portion *portion, double bytes, bool relative,
		       struct profile *profile);

void portion_clear(struct portion *portion);
