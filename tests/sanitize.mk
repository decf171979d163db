# A second build under AddressSanitizer and UndefinedBehaviorSanitizer, which the fuzzers link too.
SANITIZERS := -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
SANITIZED_TESTS := tests/fuzz $(addprefix tests/e2e/test_,hostile.py programs.py serve.py)
SANITIZED_MAKE = $(MAKE) BUILD=$(BUILD)/sanitize CC=$(CLANG) CFLAGS='-O1 -g $(SANITIZERS)'

.PHONY: fuzzers sanitized test-sanitize

fuzzers: $(FUZZERS)

$(BUILD)/tests/fuzz/fuzz_options: $(filter-out %/main.o,$(CLI_OBJECTS))
$(BUILD)/tests/fuzz/%.o: tests/fuzz/%.c tests/fuzz/fuzz.h $(BUILD)/libheaptop.a
	@mkdir -p $(@D)
	$(CC) $(USER_CPPFLAGS) $(WARNINGS) $(CFLAGS) -c $< -o $@

$(FUZZERS): $(BUILD)/%: %.c $(addprefix $(BUILD)/tests/fuzz/,fuzz.o faults.o) $(BUILD)/libheaptop.a
	$(CC) $(USER_CPPFLAGS) $(WARNINGS) $(CFLAGS) -fsanitize=fuzzer $(filter %.c %.o,$^) \
		$(BUILD)/libheaptop.a $(USER_LIBS) -o $@

sanitized: workloads
	mkdir -p $(BUILD)/sanitize && ln -sfn ../workloads $(BUILD)/sanitize/workloads
	$(SANITIZED_MAKE) $(PARALLEL) --silent all unit-tests fuzzers

test-sanitize: sanitized
	$(SANITIZED_MAKE) -j1 --no-print-directory --keep-going WORKLOADS= \
		E2E_TESTS='$(SANITIZED_TESTS)' test-unit test-e2e
