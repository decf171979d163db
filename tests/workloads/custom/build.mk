WORKLOADS += $(WORKLOAD_DIR)/custom/awkward

$(WORKLOAD_DIR)/custom/awkward: tests/workloads/custom/awkward.cc
	@mkdir -p $(@D)
	$(CXX) $(filter-out -Wmissing-prototypes,$(WORKLOAD_CFLAGS)) $< -o $@
