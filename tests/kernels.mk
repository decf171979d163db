# Debian 12's two kernels, by the metapackages that follow their updates.
KERNELS := 6.1 6.12
kernel_6.1 := linux-image-amd64
kernel_6.12 := linux-image-6.12-amd64

# The guest belongs to the tests, so they run in its first PID namespace, beside its kernel threads.
KERNEL_TESTS = $(shell sed 's/\#.*//' tests/kernels/selection.txt)
GUEST_PYTEST = sh -c 'HEAPTOP_TEST_NAMESPACE=$$(readlink /proc/self/ns/pid) exec "$$@"' sh \
	env $(TEST_ENV) $(PYTHON) -m pytest

.PHONY: test-kernels

test-kernels: all workloads
	scripts/install-packages.sh scripts/packages/kernels.txt
	$(MAKE) $(PARALLEL) --keep-going --output-sync $(KERNELS:%=test-kernel-%)

test-kernel-%: .kernels/%/vmlinuz
	set -f; tests/kernels/boot.sh .kernels/$* $(GUEST_PYTEST) $(KERNEL_TESTS) $(PYTEST_FLAGS)

.PRECIOUS: .kernels/%/vmlinuz
.kernels/%/vmlinuz:
	tests/kernels/unpack.sh $(kernel_$*) $(@D)
