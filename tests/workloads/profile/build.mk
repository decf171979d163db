PROFILED := $(WORKLOAD_DIR)/profile
SITES_BUILDS := glibc glibc-static musl jemalloc tcmalloc mimalloc
WORKLOADS += $(addprefix $(PROFILED)/,$(SITES_BUILDS) shop own-probes)
PROFILED_CFLAGS = $(WORKLOAD_CFLAGS) -fno-builtin -fomit-frame-pointer

sites_glibc-static := -static
sites_jemalloc := -ljemalloc
sites_tcmalloc := -ltcmalloc_minimal
sites_mimalloc := -lmimalloc

$(SITES_BUILDS:%=$(PROFILED)/%): $(PROFILED)/%: tests/workloads/profile/sites.c
	@mkdir -p $(@D)
	$(if $(filter musl,$*),musl-gcc,gcc) $(PROFILED_CFLAGS) $< $(sites_$*) -o $@

$(PROFILED)/shop: tests/workloads/profile/shop.cc
	@mkdir -p $(@D)
	g++ $(filter-out -Wmissing-prototypes,$(PROFILED_CFLAGS)) $< -o $@

$(PROFILED)/own-probes: tests/workloads/profile/own_probes.c
	@mkdir -p $(@D)
	gcc $(PROFILED_CFLAGS) $< -o $@
