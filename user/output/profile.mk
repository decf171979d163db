PPROF := $(BUILD)/pprof.pb-c
CORE_OBJECTS += $(PPROF).o

$(PPROF).c $(PPROF).h &: user/output/profile/pprof.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF).o: $(PPROF).c
	$(CC) $(USER_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/user/output/profile/pprof.o: $(PPROF).h
$(BUILD)/user/output/profile/flame.o: user/output/profile/flame.html
