# The system's Python, stripped as it is, and without its USDT probes as well.
WORKLOADS += $(WORKLOAD_DIR)/python-bare/python3

$(WORKLOAD_DIR)/python-bare/python3: $(PYTHON)
	@mkdir -p $(@D)
	strip --remove-section=.note.stapsdt -o $@ $<
