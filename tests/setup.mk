# These targets install what they need. They build in a second make, which then finds it.
PARALLEL := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) --no-print-directory
PACKAGE_LISTS := $(wildcard scripts/packages/*.txt)
OPTIONAL_LISTS := $(addprefix scripts/packages/,bench.txt kernels.txt lint.txt minimal-debian.txt)

.PHONY: setup test

setup:
	scripts/install-packages.sh $(PACKAGE_LISTS)
	scripts/install-runtimes.sh scripts/runtimes/*.txt

test:
	scripts/install-packages.sh $(filter-out $(OPTIONAL_LISTS),$(PACKAGE_LISTS))
	scripts/install-runtimes.sh scripts/runtimes/*.txt
	$(MAKE) $(PARALLEL) test-programs
	$(MAKE) -j1 --keep-going --no-print-directory test-unit test-e2e
