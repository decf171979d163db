# "go" is the system's. EXTRA_RUNTIMES names more folders of .runtimes, here and for the tests.
GO_RELEASES := go $(notdir $(wildcard $(addprefix .runtimes/, \
	go1.21 go1.26 $(filter go%,$(EXTRA_RUNTIMES)))))
WORKLOADS += $(foreach kind,stripped minimal,$(GO_RELEASES:%=$(WORKLOAD_DIR)/%/$(kind))) \
	$(foreach kind,pie cgo symbols,$(patsubst %,$(WORKLOAD_DIR)/%/$(kind),$(filter go go1.26,$(GO_RELEASES))))

# For pattern rules whose stem is the release. Each toolchain finds its own GOROOT.
GO_BUILD = env -u GOROOT GOCACHE=$(abspath $(BUILD))/go-cache GOFLAGS= GOTOOLCHAIN=local \
	CC=gcc CGO_ENABLED=$(1) $(if $(filter go,$*),,.runtimes/$*/bin/)go build -o $@

$(WORKLOAD_DIR)/%/stripped: tests/workloads/go/workload.go
	$(call GO_BUILD,0) -ldflags='-s -w' $^

$(WORKLOAD_DIR)/%/pie: tests/workloads/go/workload.go
	$(call GO_BUILD,0) -ldflags='-s -w' -buildmode=pie $^

$(WORKLOAD_DIR)/%/cgo: tests/workloads/go/workload.go tests/workloads/go/cgo.go
	$(call GO_BUILD,1) -ldflags='-s -w -linkmode=external' -buildmode=pie $^

$(WORKLOAD_DIR)/%/symbols: tests/workloads/go/workload.go
	$(call GO_BUILD,0) -ldflags=-w $^

$(WORKLOAD_DIR)/%/minimal: tests/workloads/go/minimal.go
	$(call GO_BUILD,0) $^

# Go 1.19's plugins do not look like Go at all, so only the newest release needs the test.
WORKLOADS += $(if $(filter go1.26,$(GO_RELEASES)),$(WORKLOAD_DIR)/go1.26/host)

$(WORKLOAD_DIR)/%/host: $(addprefix tests/workloads/go/,workload.go host.go minimal.go)
	$(call GO_BUILD,1).so -buildmode=plugin $(filter %/minimal.go,$^)
	$(call GO_BUILD,1) $(filter-out %/minimal.go,$^)
