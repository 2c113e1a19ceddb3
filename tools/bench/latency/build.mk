# SPDX-License-Identifier: MIT
# The latency suite's programs. The Java one is with the heap suite's.

LATENCY_BENCH := $(BUILD)/bench/latency
LATENCY_GO_PREFIX := $(abspath $(BUILD))/cache/go
LATENCY_GO := $(LATENCY_GO_PREFIX)/bin/go

$(LATENCY_BENCH)/fallow: $(call objects,$(wildcard tools/bench/latency/*.c) \
		$(addprefix tools/bench/shared/,accounts.c buckets.c workers.c)) \
		$(HEAP_BENCH_OBJECTS)/collector/on-fallow.o $(HEAP_BENCH_SUPPORT) $(LIB_SHARED)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN/../..' -o $@ $^

$(LATENCY_GO):
	$(call quiet,FETCH) micromamba create --yes --quiet --channel conda-forge \
		--root-prefix $(LATENCY_GO_PREFIX)-root --prefix $(LATENCY_GO_PREFIX) go-nocgo

$(LATENCY_BENCH)/go: tools/bench/latency/latency.go $(LATENCY_GO)
	$(call quiet,GO) CGO_ENABLED=0 GOCACHE=$(LATENCY_GO_PREFIX)-cache $(LATENCY_GO) build -o $@ $<

.PHONY: bench-programs-latency
bench-programs-latency: $(LATENCY_BENCH)/fallow
	@:

ifneq ($(filter bench-programs-latency,$(MAKECMDGOALS)),)
bench-programs-latency: $(if $(BENCH_JDK),$(HEAP_BENCH)/java/Run.class)
endif
