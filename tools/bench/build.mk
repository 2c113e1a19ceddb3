# SPDX-License-Identifier: MIT
# The benchmarks and the demo. Neither is part of `all`.
#
#   make bench SUITE=NAME [QUICK=1] [ONLY=WORKLOAD,...] [SUBJECTS=NAME,...] [RUNS=N]
#   make demo

# The distribution's Python: a version manager's wrapper on PATH would be measured along with it.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

include tools/bench/workloads.mk

MIMALLOC3_PREFIX := $(abspath $(BUILD))/cache/mimalloc3
MIMALLOC3_LIBRARY := $(MIMALLOC3_PREFIX)/lib/libmimalloc.so.3
MIMALLOC3_OBJECT := $(call objects,tools/bench/mimalloc3/shim.cc)
MIMALLOC3_SHIM := $(BUILD)/bench/libmimalloc3-shim.so

$(MIMALLOC3_LIBRARY):
	$(call quiet,FETCH) micromamba create --yes --quiet --no-deps --channel conda-forge \
		--root-prefix $(MIMALLOC3_PREFIX)-root --prefix $(MIMALLOC3_PREFIX) mimalloc=3

$(MIMALLOC3_OBJECT): PART_FLAGS := -fPIC -fno-plt -fno-builtin -fno-exceptions -fsized-deallocation
$(MIMALLOC3_SHIM): $(MIMALLOC3_OBJECT) $(MIMALLOC3_LIBRARY)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) -shared -Wl,-z,now,-z,noseparate-code,-rpath,$(MIMALLOC3_PREFIX)/lib \
		$(ALL_LDFLAGS) -o $@ $^

OPENJDK25_PREFIX := $(abspath $(BUILD))/cache/openjdk25
OPENJDK25_JAVA := $(OPENJDK25_PREFIX)/lib/jvm/bin/java

$(OPENJDK25_JAVA):
	$(call quiet,FETCH) micromamba create --yes --quiet --no-deps --channel conda-forge \
		--root-prefix $(OPENJDK25_PREFIX)-root --prefix $(OPENJDK25_PREFIX) openjdk=25

# The JDK whose javac is on PATH, if there is one.
BENCH_JDK = $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))

# Other suites build on the heap suite's back ends.
include tools/bench/heap/build.mk
include $(filter-out %/heap/build.mk,$(wildcard tools/bench/*/build.mk))

BENCH_BUILT_SUITES := $(patsubst tools/bench/%/build.mk,%,$(wildcard tools/bench/*/build.mk))

.PHONY: bench bench-programs bench-programs-scale demo
bench-programs-scale: bench-programs bench-programs-heap bench-programs-shared
bench-programs: $(BENCH_WORKLOADS) $(MIMALLOC3_OBJECT)
	@:

# A peer that cannot be fetched is named as absent, and the suite goes on.
bench:
	@tools/scripts/packages.sh bench
	@$(MAKE) --no-print-directory all \
		bench-programs$(addprefix -,$(filter $(BENCH_BUILT_SUITES) scale,$(SUITE)))
	@if [ '$(filter malloc scale services,$(SUITE))' ] && command -v micromamba >/dev/null; then \
		$(MAKE) -s $(MIMALLOC3_SHIM) || true; fi
	@if [ '$(SUITE)' = malloc ] && command -v $(firstword $(MUSL_CC)) >/dev/null; then \
		$(MAKE) -s musl && $(MUSL_MAKE) -s $(MUSL_BUILD)/bench/workloads/churn; fi
	@if [ '$(filter heap shared latency,$(SUITE))' ] && command -v micromamba >/dev/null; then \
		$(MAKE) -s $(OPENJDK25_JAVA) || true; fi
	@if [ '$(SUITE)' = latency ] && command -v micromamba >/dev/null; then \
		$(MAKE) -s $(LATENCY_BENCH)/go || true; fi
	@$(PYTHON) -B tools/bench/bench.py --build $(BUILD) $(if $(filter 1,$(QUICK)),--quick) \
		$(if $(ONLY),--only $(ONLY)) $(if $(SUBJECTS),--subjects $(SUBJECTS)) \
		$(if $(RUNS),--runs $(RUNS)) '$(SUITE)'

demo:
	@tools/scripts/packages.sh demo
	@$(MAKE) --no-print-directory all
	@$(PYTHON) -B tools/bench/demo.py $(BUILD)
