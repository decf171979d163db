DEMO_PROGRAMS := $(BUILD)/demo/churn $(BUILD)/demo/Shop.class

.PHONY: demo

demo:
	scripts/install-packages.sh scripts/packages/build.txt scripts/packages/demo.txt
	$(MAKE) $(PARALLEL) --silent all $(DEMO_PROGRAMS)
	@examples/demo/run.sh $(BUILD)

$(BUILD)/demo/churn: examples/demo/churn.c
	@mkdir -p $(@D)
	$(CC) -O2 -g $(WARNINGS) -pthread $< -o $@

$(BUILD)/demo/Shop.class: examples/demo/Shop.java
	javac -d $(@D) $<
