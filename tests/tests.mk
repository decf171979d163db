# Debian's own Python, which is the one that sees Debian's pytest.
PYTHON ?= /usr/bin/python3
TEST_ENV = HEAPTOP_BUILD=$(abspath $(BUILD))

# Each build.mk adds its programs, under $(WORKLOAD_DIR), to WORKLOADS. They are never sanitized,
# so they take WORKLOAD_CFLAGS and not CFLAGS.
WORKLOAD_DIR := $(BUILD)/workloads
WORKLOAD_CFLAGS = -O2 -g -D_GNU_SOURCE -pthread $(WARNINGS)
WORKLOADS :=
include $(wildcard tests/workloads/*/build.mk)

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
E2E_TESTS := tests/e2e
BENCHMARKS := $(if $(ONLY),$(ONLY:%=tests/bench/bench_%.py),$(wildcard tests/bench/bench_*.py))

.PHONY: workloads unit-tests test-programs test-unit test-e2e bench

workloads: $(WORKLOADS)

unit-tests: $(UNIT_TESTS)
test-programs: all workloads unit-tests

# A unit test that needs more objects names them as prerequisites in a .mk file.
$(UNIT_TESTS): $(BUILD)/%: %.c $(BUILD)/libheaptop.a
	@mkdir -p $(@D)
	$(CC) $(USER_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -MMD -MP $< \
		$(filter %.o,$^) $(BUILD)/libheaptop.a -Wl,--as-needed $(USER_LIBS) -lcmocka -o $@

test-unit: test-programs
	@status=0; for test in $(UNIT_TESTS); do $(TEST_ENV) $$test || status=1; done; exit $$status

test-e2e: all workloads
	$(TEST_ENV) $(PYTHON) -m pytest $(E2E_TESTS) $(PYTEST_FLAGS)

bench: all workloads
	@status=0; for bench in $(BENCHMARKS); do \
		echo "==== $$bench"; $(TEST_ENV) $(PYTHON) $$bench || status=1; \
	done; exit $$status

-include $(UNIT_TESTS:=.d)
