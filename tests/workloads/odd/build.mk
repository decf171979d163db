ODD := $(WORKLOAD_DIR)/odd
WORKLOADS += $(addprefix $(ODD)/,freestanding-32 freestanding-64 exceptions)

$(ODD)/freestanding-%: tests/workloads/odd/freestanding.c
	@mkdir -p $(@D)
	gcc -m$* -O2 $(WARNINGS) -nostdlib -static -fno-pie -no-pie -fno-stack-protector -e start $< -o $@

$(ODD)/exceptions: tests/workloads/odd/exceptions.cc
	@mkdir -p $(@D)
	g++ $(filter-out -Wmissing-prototypes,$(WORKLOAD_CFLAGS)) $< -o $@
