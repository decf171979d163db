// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The table of runtimes. */
#include "runtime/plan.h"

extern const struct adapter native_adapter;
extern const struct adapter preload_adapter;
extern const struct adapter hotspot_adapter;
extern const struct adapter coreclr_adapter;
extern const struct adapter go_adapter;
extern const struct adapter v8_adapter;
extern const struct adapter cpython_adapter;
extern const struct adapter ruby_adapter;
extern const struct adapter custom_adapter;

static const struct adapter *const adapters[] = {
	&native_adapter, &preload_adapter, &hotspot_adapter, &coreclr_adapter, &go_adapter,
	&v8_adapter,	 &cpython_adapter, &ruby_adapter,    &custom_adapter,
};

GPtrArray *plans_for_binary(struct binary *binary, const struct plan_request *request)
{
	GPtrArray *plans = plan_list_new();

	for (size_t i = 0; i < G_N_ELEMENTS(adapters); i++)
		adapters[i]->plan(binary, request, plans);
	for (const struct adapter *const *sampler = request->samplers; sampler && *sampler;
	     sampler++)
		(*sampler)->plan(binary, request, plans);
	return plans;
}
