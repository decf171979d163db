BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system

COMPLETION := $(DATADIR)/bash-completion/completions/heaptop
MAN_PAGES := $(wildcard man/*.[1-8])
installed_page = $(DATADIR)/man/man$(subst .,,$(suffix $1))/$(notdir $1)

.PHONY: install uninstall deb always

# LIBDIR is compiled in, and may differ between `make` and `make install`.
$(BUILD)/user/runtime/preload.o: $(BUILD)/libdir
$(BUILD)/libdir: always
	@mkdir -p $(@D)
	@echo '$(LIBDIR)' | cmp -s - $@ || echo '$(LIBDIR)' > $@

install: all install-preload
	install -D -t "$(DESTDIR)$(BINDIR)" $(BUILD)/heaptop
	install -D -m 644 packaging/completion.bash "$(DESTDIR)$(COMPLETION)"
	$(foreach page,$(MAN_PAGES),install -D -m 644 $(page) "$(DESTDIR)$(call installed_page,$(page))" &&) true
	sed '/^Exec/s|=[^ ]*/heaptop |=$(BINDIR)/heaptop |' examples/systemd/heaptop.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/heaptop.service"

uninstall:
	$(RM) "$(DESTDIR)$(BINDIR)/heaptop" "$(DESTDIR)$(COMPLETION)" \
		"$(DESTDIR)$(UNITDIR)/heaptop.service" \
		$(foreach page,$(MAN_PAGES),"$(DESTDIR)$(call installed_page,$(page))")
	$(RM) -r "$(DESTDIR)$(LIBDIR)/heaptop"

deb:
	$(RM) -r $(BUILD)/deb
	$(MAKE) install DESTDIR=$(abspath $(BUILD))/deb/debian/heaptop PREFIX=/usr \
		UNITDIR=/lib/systemd/system
	packaging/deb.sh $(BUILD)/deb $(VERSION)

.PHONY: test-minimal-debian
test-minimal-debian:
	scripts/install-packages.sh scripts/packages/minimal-debian.txt
	packaging/minimal-debian.sh $(BUILD)/minimal-debian
