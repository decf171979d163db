PRELOADED := $(WORKLOAD_DIR)/preload
GUEST_BUILDS := plain own-new own-new.so plain.so jemalloc tcmalloc asan tsan
WORKLOADS += $(addprefix $(PRELOADED)/,$(GUEST_BUILDS) host wrapper.so dynamic-32 dynamic-64)

guest_own-new := -DOWN_NEW
guest_own-new.so := -DOWN_NEW -shared -fPIC
guest_plain.so := -shared -fPIC
guest_jemalloc := -ljemalloc
guest_tcmalloc := -ltcmalloc_minimal
guest_asan := -fsanitize=address
guest_tsan := -fsanitize=thread

$(GUEST_BUILDS:%=$(PRELOADED)/%): $(PRELOADED)/%: tests/workloads/preload/guest.cc
	@mkdir -p $(@D)
	g++ $(filter-out -Wmissing-prototypes,$(WORKLOAD_CFLAGS)) -O0 $< $(guest_$*) -o $@

$(PRELOADED)/host: tests/workloads/preload/host.c
	@mkdir -p $(@D)
	gcc $(WORKLOAD_CFLAGS) -fno-builtin $< -o $@

$(PRELOADED)/wrapper.so: tests/workloads/preload/wrapper.c
	@mkdir -p $(@D)
	gcc $(WORKLOAD_CFLAGS) -fno-builtin -shared -fPIC $< -o $@

$(PRELOADED)/dynamic-%: tests/workloads/preload/bare.c
	@mkdir -p $(@D)
	gcc -m$* -O2 $(WARNINGS) -nostdlib -fpie -pie -fno-stack-protector -e start $< -o $@
