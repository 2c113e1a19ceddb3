# SPDX-License-Identifier: MIT
# The code suite's programs: one loop, linked with each subject.

CODE_BENCH := $(BUILD)/bench/code
CODE_BENCH_LOOP := $(call objects,tools/bench/code/loop.c tools/bench/support/measure.c \
	tools/bench/support/workload.c)

$(CODE_BENCH)/fallow: $(LIB_SHARED)
$(CODE_BENCH)/fallow $(CODE_BENCH)/mprotect: $(CODE_BENCH)/%: $(BUILD)/obj/tools/bench/code/%.o \
		$(CODE_BENCH_LOOP)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN/../..' -o $@ $^

$(CODE_BENCH)/asmjit: $(call objects,tools/bench/code/asmjit.cc) $(CODE_BENCH_LOOP)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CXX) $(ALL_LDFLAGS) -o $@ $^ -lasmjit

.PHONY: bench-programs-code
bench-programs-code: $(CODE_BENCH)/fallow $(CODE_BENCH)/mprotect \
		$(if $(wildcard /usr/include/asmjit/core.h),$(CODE_BENCH)/asmjit)
	@:
