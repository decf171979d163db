$(BUILD)/tests/unit/test_options: $(addprefix $(BUILD)/user/cli/,options.o usage.o values.o)
