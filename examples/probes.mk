PROBE_EXAMPLES := $(BUILD)/probes/toy $(BUILD)/probes/boehm

.PHONY: probe-examples

probe-examples workloads: $(PROBE_EXAMPLES)

$(BUILD)/probes/toy: PROBE_LIBS = -llttng-ust -llttng-ust-common -ldl
# Distributions strip the names of its inner functions from the shared library.
$(BUILD)/probes/boehm: PROBE_LIBS = -l:libgc.a -pthread

$(PROBE_EXAMPLES): $(BUILD)/probes/%: examples/probes/%.c $(wildcard examples/probes/*.h)
	@mkdir -p $(@D)
	$(CC) -O2 -g $(WARNINGS) -I. $< $(PROBE_LIBS) -o $@
