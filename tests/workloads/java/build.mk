JAVA_WORKLOAD := $(WORKLOAD_DIR)/java
SYSTEM_JDK = $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
WORKLOADS += $(addprefix $(JAVA_WORKLOAD)/,Workload.class jdk-stripped/release jdk-bare/release)

$(JAVA_WORKLOAD)/Workload.class: tests/workloads/java/Workload.java
	javac --release 8 -Xlint:-options -d $(@D) $<

# The system's JDK without its symbol table, and without its USDT probes as well. The launcher and
# the JVM find their home by their own real paths, so they are copied, and the rest is linked.
strip_jdk-bare := --remove-section=.note.stapsdt
$(JAVA_WORKLOAD)/jdk-%/release:
	$(RM) -r $(@D)
	mkdir -p $(dir $(@D)) && cp -rs $(SYSTEM_JDK) $(@D)
	cd $(SYSTEM_JDK) && cp --parents --remove-destination bin/java lib/libjli.so \
		lib/server/libjvm.so release $(abspath $(@D))
	strip --remove-section=.gnu_debuglink --remove-section=.note.gnu.build-id \
		$(strip_jdk-$*) $(@D)/lib/server/libjvm.so
