# Named COMPILER-OPTIMISATION-KIND.
LTTNG_BUILDS := $(foreach cc,gcc clang,$(foreach level,O0 O2,$(foreach kind,pie fixed library, \
	$(WORKLOAD_DIR)/lttng/$(cc)-$(level)-$(kind))))
# As lttng.h says, these sites are not found.
LTTNG_BUILDS := $(filter-out %/gcc-O0-fixed,$(LTTNG_BUILDS))
LTTNG_FLAGS_pie := -fPIE -pie
LTTNG_FLAGS_fixed := -fno-PIE -no-pie
LTTNG_FLAGS_library := -fPIC -shared
WORKLOADS += $(LTTNG_BUILDS)

lttng_part = $(word $(1),$(subst -, ,$*))

$(LTTNG_BUILDS): $(WORKLOAD_DIR)/lttng/%: tests/workloads/lttng/events.c
	@mkdir -p $(@D)
	$(call lttng_part,1) -$(call lttng_part,2) $(LTTNG_FLAGS_$(call lttng_part,3)) $< -o $@
