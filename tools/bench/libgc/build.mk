# SPDX-License-Identifier: MIT
# The libgc suite's programs, each compiled by its own language's compiler, if that is installed.

LIBGC_BENCH := $(BUILD)/bench/libgc
libgc_bench_with = $(if $(shell command -v $(1)),$(addprefix $(LIBGC_BENCH)/,$(2)))

$(LIBGC_BENCH)/%.go: tools/bench/libgc/%.scm
	@mkdir -p $(@D)
	$(call quiet,GUILE) guile -c '((@ (system base compile) compile-file) "$<" #:output-file "$@")'

$(LIBGC_BENCH)/%.fas: tools/bench/libgc/%.lisp
	@mkdir -p $(@D)
	$(call quiet,ECL) ecl --norc -q -o $(abspath $@) --compile $< >/dev/null

$(LIBGC_BENCH)/%: tools/bench/libgc/%.cr
	@mkdir -p $(@D)
	$(call quiet,CRYS) CRYSTAL_CACHE_DIR=$(abspath $(BUILD))/cache/crystal \
		crystal build --release --no-debug -o $@ $<

$(LIBGC_BENCH)/libpauses.so: tools/bench/libgc/pauses.c tools/bench/support/measure.c \
		tools/bench/support/workload.c
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -fPIC -fvisibility=hidden -shared -o $@ $^

.PHONY: bench-programs-libgc
bench-programs-libgc:
	@tools/scripts/packages.sh runtimes
	@$(MAKE) --no-print-directory bench-programs-libgc-compiled

.PHONY: bench-programs-libgc-compiled
bench-programs-libgc-compiled: $(LIBGC_BENCH)/libpauses.so \
		$(call libgc_bench_with,guile,compile.go handles.go index.go) \
		$(call libgc_bench_with,ecl,algebra.fas) $(call libgc_bench_with,crystal,frames graph orders)
	@:
