SOURCE_FOLDERS := bpf user vmlinux tests examples scripts packaging
C_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.[ch]' -o -name '*.cc')
SHELL_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.sh' -o -name '*.bash') .ci/run \
	tests/kernels/init
TIDY_FILES = $(filter %.c,$(C_FILES))

.PHONY: format lint lint-format lint-python lint-shell

format:
	clang-format -i $(C_FILES)

lint:
	@$(MAKE) $(PARALLEL) --keep-going --silent --output-sync lint-format lint-python lint-shell \
		$(TIDY_FILES:%=tidy/%)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-python:
	flake8 $(SOURCE_FOLDERS)

lint-shell:
	shellcheck $(SHELL_FILES)

# `make tidy/FILE` checks one file. Some include headers that the build generates.
tidy/%: all
	clang-tidy --quiet $* -- $(if $(filter %.bpf.c,$*),$(BPF_CPPFLAGS),$(USER_CPPFLAGS)) \
		-fno-caret-diagnostics
