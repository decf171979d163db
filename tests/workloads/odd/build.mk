ODD := $(WORKLOAD_DIR)/odd
WORKLOADS += $(addprefix $(ODD)/,freestanding-32 freestanding-64 exceptions empty-probe stalls)

$(ODD)/freestanding-%: tests/workloads/odd/freestanding.c
	@mkdir -p $(@D)
	gcc -m$* -O2 $(WARNINGS) -nostdlib -static -fno-pie -no-pie -fno-stack-protector -e start $< -o $@

$(ODD)/exceptions: tests/workloads/odd/exceptions.cc
	@mkdir -p $(@D)
	g++ $(filter-out -Wmissing-prototypes,$(WORKLOAD_CFLAGS)) $< -o $@

$(ODD)/empty-probe: tests/workloads/odd/empty_probe.c
	@mkdir -p $(@D)
	gcc $(WORKLOAD_CFLAGS) $< -lbpf -o $@

$(ODD)/stalls: tests/workloads/odd/stalls.c
	@mkdir -p $(@D)
	gcc $(WORKLOAD_CFLAGS) $< -o $@
