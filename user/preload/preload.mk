PRELOAD := libheaptop-preload.so
PRELOAD_SOURCES := $(wildcard user/preload/*.c)
# Not CFLAGS: it is loaded into other programs, and must need nothing from any library.
PRELOAD_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iuser -I. -Ivmlinux/$(ARCH) -O2 -g -fPIC -ffreestanding \
	-ftls-model=initial-exec -fno-stack-protector -fasynchronous-unwind-tables -shared -nostdlib \
	-Wl,-soname,$(PRELOAD),-z,separate-code,-z,now,-z,noexecstack,--eh-frame-hdr,--build-id \
	-Wl,-z,initfirst,--version-script,user/preload/versions.map

# Commands get LD_PRELOAD=.../preload/$PLATFORM/libheaptop-preload.so. glibc fills in the name, so a
# 32-bit descendant finds an empty library and has nothing to complain of. musl takes it literally.
PRELOAD_PLATFORMS := x86_64 haswell xeon_phi '$$PLATFORM'
PRELOAD_PLATFORMS_32 := i586 i686

all: $(BUILD)/$(PRELOAD) $(BUILD)/preload

$(BUILD)/$(PRELOAD): $(PRELOAD_SOURCES) $(wildcard user/preload/*.h) user/preload/versions.map \
		bpf/heaptop.h bpf/sample_pace.h
	@mkdir -p $(@D)
	$(CC) $(PRELOAD_FLAGS) $(WARNINGS) $(PRELOAD_SOURCES) -o $@

$(BUILD)/preload: user/preload/preload.mk
	$(RM) -r $@ $@.new
	for name in $(PRELOAD_PLATFORMS); do \
		mkdir -p $@.new/$$name && ln -s ../../$(PRELOAD) $@.new/$$name/ || exit; done
	for name in $(PRELOAD_PLATFORMS_32); do \
		mkdir -p $@.new/$$name && $(CC) -m32 -shared -nostdlib -Wl,-z,noexecstack \
			-x c /dev/null -o $@.new/$$name/$(PRELOAD) || exit; done
	mv $@.new $@

.PHONY: install-preload
install-preload: $(BUILD)/$(PRELOAD) $(BUILD)/preload
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)/heaptop" $(BUILD)/$(PRELOAD)
	cp -RP $(BUILD)/preload "$(DESTDIR)$(LIBDIR)/heaptop/"
	chmod -R u=rwX,go=rX "$(DESTDIR)$(LIBDIR)/heaptop/preload"
