# SPDX-License-Identifier: MIT
# The backtrace suite's programs.

BACKTRACE_BENCH := $(BUILD)/bench/backtrace

$(BACKTRACE_BENCH)/fill: $(call objects,tools/bench/backtrace/fill.c) \
		$(HEAP_BENCH_OBJECTS)/collector/on-fallow.o $(HEAP_BENCH_SUPPORT) $(LIB_SHARED)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN/../..' -o $@ $^

$(BACKTRACE_BENCH)/Fill.class: tools/bench/backtrace/Fill.java
	$(call quiet,JAVAC) javac -d $(@D) $<

.PHONY: bench-programs-backtrace
bench-programs-backtrace: $(BACKTRACE_BENCH)/fill
	@:

ifneq ($(filter bench-programs-backtrace,$(MAKECMDGOALS)),)
bench-programs-backtrace: $(if $(BENCH_JDK),$(BACKTRACE_BENCH)/Fill.class)
endif
