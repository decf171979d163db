# The releases and GO_BUILD come from ../go/build.mk.
GO_SITES := tests/workloads/go_sites/sites.go
WORKLOADS += $(foreach kind,sites sites-pprof,$(GO_RELEASES:%=$(WORKLOAD_DIR)/%/$(kind))) \
	$(WORKLOAD_DIR)/go/sites-cgo

$(WORKLOAD_DIR)/%/sites: $(GO_SITES)
	$(call GO_BUILD,0) -ldflags='-s -w' $^

$(WORKLOAD_DIR)/%/sites-pprof: $(GO_SITES) tests/workloads/go_sites/own_sampler.go
	$(call GO_BUILD,0) -ldflags='-s -w' -buildmode=pie $^

# Go wants all files in one folder.
$(WORKLOAD_DIR)/%/sites-cgo: $(GO_SITES) tests/workloads/go/cgo.go
	mkdir -p $@.sources && cp $^ $@.sources
	$(call GO_BUILD,1) -ldflags='-s -w -linkmode=external' -buildmode=pie $@.sources/*.go
