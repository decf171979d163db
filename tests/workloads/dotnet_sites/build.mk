# The versions and dotnet_compile come from ../dotnet/build.mk. Profiles need .NET 8.
WORKLOADS += $(patsubst %,$(WORKLOAD_DIR)/dotnet%/sites.dll,$(filter-out 6 7,$(DOTNET_VERSIONS)))

# CS0649 is for fields that are never assigned.
$(WORKLOAD_DIR)/dotnet%/sites.dll: tests/workloads/dotnet_sites/Sites.cs
	$(call dotnet_compile,-nowarn:CS0649)
