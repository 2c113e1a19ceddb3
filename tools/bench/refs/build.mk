# SPDX-License-Identifier: MIT
# The refs suite's programs, and the library through which HotSpot runs the same loops.

REFS_BENCH := $(BUILD)/bench/refs
REFS_BENCH_OBJECTS := $(BUILD)/obj/tools/bench/refs
REFS_BENCH_SUPPORT := $(REFS_BENCH_OBJECTS)/loop.o \
	$(call objects,tools/bench/support/measure.c tools/bench/support/workload.c)

# These go into the library too. The stamp of flags does not cover those of a part.
$(REFS_BENCH_SUPPORT): tools/bench/refs/build.mk
$(REFS_BENCH_SUPPORT): PART_FLAGS := -fPIC
$(REFS_BENCH_OBJECTS)/hotspot.o: PART_FLAGS = -fPIC \
	-isystem $(BENCH_JDK)/include -isystem $(BENCH_JDK)/include/linux

$(REFS_BENCH)/fallow: $(LIB_SHARED)
$(REFS_BENCH)/fallow $(REFS_BENCH)/pointer-load: $(REFS_BENCH)/%: $(REFS_BENCH_OBJECTS)/%.o \
		$(REFS_BENCH_SUPPORT)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN/../..' -o $@ $^

$(REFS_BENCH)/librefs-hotspot.so: $(REFS_BENCH_OBJECTS)/hotspot.o $(REFS_BENCH_SUPPORT)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) -shared $(ALL_LDFLAGS) -o $@ $^

$(REFS_BENCH)/Refs.class: tools/bench/refs/Refs.java | $(REFS_BENCH)/librefs-hotspot.so
	$(call quiet,JAVAC) javac -d $(@D) $<

.PHONY: bench-programs-refs
bench-programs-refs: $(REFS_BENCH)/fallow $(REFS_BENCH)/pointer-load
	@:

ifneq ($(filter bench-programs-refs,$(MAKECMDGOALS)),)
bench-programs-refs: $(if $(BENCH_JDK),$(REFS_BENCH)/Refs.class)
endif
