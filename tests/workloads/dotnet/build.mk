# Built for each SDK in .runtimes, by its csc alone: a project file would need NuGet.
DOTNET_SOURCES := $(addprefix tests/workloads/dotnet/,Program.cs Workers.cs)
DOTNET_VERSIONS := $(patsubst .runtimes/dotnet%,%,$(wildcard .runtimes/dotnet[0-9]*))
WORKLOADS += $(DOTNET_VERSIONS:%=$(WORKLOAD_DIR)/dotnet%/workload.dll) \
	$(patsubst %,$(WORKLOAD_DIR)/dotnet%/single/workload,$(filter-out 6 7,$(DOTNET_VERSIONS)))

# For pattern rules whose stem is the version.
DOTNET_HOME = .runtimes/dotnet$*/lib/dotnet
DOTNET = DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 $(DOTNET_HOME)/dotnet
DOTNET_HOST_MODEL = $(wildcard $(DOTNET_HOME)/sdk/*/Microsoft.NET.HostModel.dll)

# Compiles the C# prerequisites to the target, with the options $(1).
define dotnet_compile
@mkdir -p $(@D)
@echo csc $@
@$(DOTNET) $(DOTNET_HOME)/sdk/*/Roslyn/bincore/csc.dll -nologo -optimize -unsafe -out:$@ $(1) \
	$(addprefix -r:,$(wildcard $(DOTNET_HOME)/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll)) \
	$(filter %.cs,$^)
@echo '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "$*.0.0"}}}' \
	> $(@:.dll=.runtimeconfig.json)
endef

$(WORKLOAD_DIR)/dotnet%/workload.dll: $(DOTNET_SOURCES)
	$(call dotnet_compile)

.PRECIOUS: $(WORKLOAD_DIR)/dotnet%/bundle/bundle.dll
$(WORKLOAD_DIR)/dotnet%/bundle/bundle.dll: tests/workloads/dotnet/Bundle.cs
	$(call dotnet_compile,-r:$(DOTNET_HOST_MODEL))
	cp $(DOTNET_HOST_MODEL) $(@D)

$(WORKLOAD_DIR)/dotnet%/single/workload: $(WORKLOAD_DIR)/dotnet%/bundle/bundle.dll \
		$(WORKLOAD_DIR)/dotnet%/workload.dll
	$(DOTNET) $< $(DOTNET_HOME)/packs/Microsoft.NETCore.App.Host.*/*/runtimes/*/native/singlefilehost \
		$(DOTNET_HOME)/shared/Microsoft.NETCore.App/* $(word 2,$^) $(@D)

WORKLOADS += $(WORKLOAD_DIR)/dotnet/native_aot
$(WORKLOAD_DIR)/dotnet/native_aot: tests/workloads/dotnet/native_aot.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) $< -o $@
