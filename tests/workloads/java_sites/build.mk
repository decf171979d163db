WORKLOADS += $(WORKLOAD_DIR)/java_sites/Sites.class

$(WORKLOAD_DIR)/java_sites/Sites.class: $(wildcard tests/workloads/java_sites/*.java)
	javac --release 8 -Xlint:-options -encoding UTF-8 -d $(@D) $^
