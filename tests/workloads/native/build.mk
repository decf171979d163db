# One program, linked with each allocator in each way.
NATIVE := $(WORKLOAD_DIR)/native
NATIVE_SOURCES := $(addprefix tests/workloads/native/,main.c job.c entries.c seccomp.c)
NATIVE_BUILDS := glibc glibc-static musl musl-static jemalloc jemalloc-bundled jemalloc-static \
	jemalloc-prefixed tcmalloc tcmalloc-bundled tcmalloc-static mimalloc
WORKLOADS += $(NATIVE_BUILDS:%=$(NATIVE)/%)

native_glibc := -DHAS_PVALLOC
native_glibc-static := -DHAS_PVALLOC -DSTATIC -static
native_musl-static := -DSTATIC -static
native_jemalloc := -ljemalloc
native_jemalloc-bundled := -l:libjemalloc_pic.a
native_jemalloc-static := -DSTATIC -static -ljemalloc
native_jemalloc-prefixed := -DPREFIXED -u je_malloc $(NATIVE)/libjemalloc-prefixed.a
native_tcmalloc := -DHAS_PVALLOC -ltcmalloc_minimal
native_tcmalloc-bundled := -DHAS_PVALLOC -no-pie -l:libtcmalloc_minimal.a
native_tcmalloc-static := -DHAS_PVALLOC -DSTATIC -static -ltcmalloc_minimal
native_mimalloc := -DHAS_PVALLOC -lmimalloc

# Without -fno-builtin the compiler drops a malloc whose block is only freed.
$(NATIVE_BUILDS:%=$(NATIVE)/%): $(NATIVE)/%: $(NATIVE_SOURCES) tests/workloads/native/workload.h
	@mkdir -p $(@D)
	$(if $(filter musl%,$*),musl-gcc,gcc) $(WORKLOAD_CFLAGS) -fno-builtin $(NATIVE_SOURCES) \
		$(native_$*) $(if $(filter musl%,$*),,-lstdc++ -lm) -o $@

# jemalloc as --with-jemalloc-prefix=je_ builds it, beside the C library's own malloc.
JEMALLOC_NAMES := malloc calloc realloc free posix_memalign aligned_alloc memalign valloc \
	malloc_usable_size mallocx rallocx xallocx sallocx dallocx sdallocx nallocx mallctl \
	mallctlnametomib mallctlbymib malloc_stats_print malloc_conf malloc_message
$(NATIVE)/jemalloc-prefixed: $(NATIVE)/libjemalloc-prefixed.a
$(NATIVE)/libjemalloc-prefixed.a:
	@mkdir -p $(@D)
	objcopy $(foreach name,$(JEMALLOC_NAMES),--redefine-sym $(name)=je_$(name)) \
		"$$(gcc -print-file-name=libjemalloc_pic.a)" $@
	$(AR) d $@ jemalloc_cpp.pic.o
