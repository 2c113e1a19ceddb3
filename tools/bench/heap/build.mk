# SPDX-License-Identifier: MIT
# The heap suite's programs. Each workload is built once for Fallow and once for libgc.

HEAP_BENCH := $(BUILD)/bench/heap
HEAP_BENCH_NAMES := $(basename $(notdir $(wildcard tools/bench/heap/*.c)))
HEAP_BENCH_OBJECTS := $(BUILD)/obj/tools/bench/heap
HEAP_BENCH_SUPPORT := $(HEAP_BENCH_OBJECTS)/collector/run.o $(BENCH_SUPPORT)
HEAP_BENCH_FALLOW := $(addprefix $(HEAP_BENCH)/fallow/,$(HEAP_BENCH_NAMES))
HEAP_BENCH_LIBGC := $(addprefix $(HEAP_BENCH)/libgc/,$(HEAP_BENCH_NAMES))

$(HEAP_BENCH_FALLOW): $(HEAP_BENCH)/fallow/%: $(HEAP_BENCH_OBJECTS)/%.o \
		$(HEAP_BENCH_OBJECTS)/collector/on-fallow.o $(HEAP_BENCH_SUPPORT) $(LIB_SHARED)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN/../../..' -o $@ $^

$(BUILD)/obj/tools/bench/%.libgc.o: tools/bench/%.c $(FLAGS_STAMP)
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -DCOLLECTOR_LIBGC -MMD -MP -c -o $@ $<

$(HEAP_BENCH_LIBGC): $(HEAP_BENCH)/libgc/%: $(HEAP_BENCH_OBJECTS)/%.libgc.o \
		$(HEAP_BENCH_OBJECTS)/collector/on-libgc.o $(HEAP_BENCH_SUPPORT)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -o $@ $^ -lgc

$(HEAP_BENCH)/java/Run.class: $(wildcard tools/bench/heap/java/*.java)
	$(call quiet,JAVAC) javac -d $(@D) $^

bench_has_libgc = $(shell $(CC) $(ALL_CPPFLAGS) -E -include gc/gc.h -x c /dev/null \
	>/dev/null 2>&1 && echo yes)

.PHONY: bench-programs-heap
bench-programs-heap: $(HEAP_BENCH_FALLOW)
	@:

# Looking for the peers takes time that other goals should not pay.
ifneq ($(filter bench-programs-heap,$(MAKECMDGOALS)),)
bench-programs-heap: $(if $(bench_has_libgc),$(HEAP_BENCH_LIBGC)) \
	$(if $(BENCH_JDK),$(HEAP_BENCH)/java/Run.class)
endif
