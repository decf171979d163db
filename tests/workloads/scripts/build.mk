# The system's Python, stripped as it is, and without its USDT probes as well.
WORKLOADS += $(WORKLOAD_DIR)/python-bare/python3

$(WORKLOAD_DIR)/python-bare/python3: $(PYTHON)
	@mkdir -p $(@D)
	strip --remove-section=.note.stapsdt -o $@ $<

# Stands in for a collector that Ruby loads, which no packaged Ruby is built to do.
WORKLOADS += $(WORKLOAD_DIR)/librubygc.so
$(WORKLOAD_DIR)/librubygc.so:
	@mkdir -p $(@D)
	echo 'void rb_gc_impl_objspace_alloc(void) {}' | gcc -shared -fPIC -x c - -o $@
