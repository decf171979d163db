PRELOADED := $(WORKLOAD_DIR)/preload
GUEST_BUILDS := plain own-new own-new.so plain.so jemalloc tcmalloc asan tsan
HOST_BUILDS := host host-deep host-apart
WORKLOADS += $(addprefix $(PRELOADED)/,$(GUEST_BUILDS) $(HOST_BUILDS) wrapper.so dynamic-32 \
	dynamic-64 launcher launcher-musl pool.so pool-user own_strdup.so)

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

host-deep := -DDEEP
host-apart := -DAPART

$(HOST_BUILDS:%=$(PRELOADED)/%): $(PRELOADED)/%: tests/workloads/preload/host.c
	@mkdir -p $(@D)
	gcc $(WORKLOAD_CFLAGS) -fno-builtin $($*) $< -Wl,-rpath,'$$ORIGIN' -o $@

$(PRELOADED)/launcher $(PRELOADED)/launcher-musl: tests/workloads/preload/launcher.c
	@mkdir -p $(@D)
	$(if $(filter %musl,$@),musl-gcc,gcc) $(WORKLOAD_CFLAGS) $< -o $@

$(PRELOADED)/wrapper.so $(PRELOADED)/own_strdup.so: $(PRELOADED)/%.so: tests/workloads/preload/%.c
	@mkdir -p $(@D)
	gcc $(WORKLOAD_CFLAGS) -fno-builtin -shared -fPIC $< -o $@

BARE_CFLAGS := -O2 $(WARNINGS) -nostdlib -fno-builtin -fno-stack-protector

$(PRELOADED)/pool.so: tests/workloads/preload/pool.c
	@mkdir -p $(@D)
	gcc $(BARE_CFLAGS) -shared -fPIC $< -Wl,-soname,pool.so -o $@

$(PRELOADED)/pool-user: tests/workloads/preload/bare.c $(PRELOADED)/pool.so
	gcc $(BARE_CFLAGS) -DALLOCATES -fpie -pie -e start $^ -Wl,-rpath,'$$ORIGIN' -o $@

$(PRELOADED)/dynamic-%: tests/workloads/preload/bare.c
	@mkdir -p $(@D)
	gcc -m$* $(BARE_CFLAGS) -fpie -pie -e start $< -o $@
