# SPDX-License-Identifier: MIT
# The shared suite's programs, on the heap suite's back ends.

SHARED_BENCH := $(BUILD)/bench/shared
SHARED_BENCH_OBJECTS := $(BUILD)/obj/tools/bench/shared
SHARED_BENCH_FALLOW := $(addprefix $(SHARED_BENCH)/fallow/,churn map old-heap server)
SHARED_BENCH_SUPPORT := $(SHARED_BENCH_OBJECTS)/workers.o $(HEAP_BENCH_SUPPORT)

$(SHARED_BENCH_FALLOW): $(SHARED_BENCH)/fallow/%: $(SHARED_BENCH_OBJECTS)/%.o \
		$(HEAP_BENCH_OBJECTS)/collector/on-fallow.o $(SHARED_BENCH_SUPPORT) $(LIB_SHARED)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN/../../..' -o $@ $(filter %.o,$^) $(LIB_SHARED)

$(SHARED_BENCH)/fallow/map: $(SHARED_BENCH_OBJECTS)/buckets.o
$(SHARED_BENCH)/fallow/server: $(SHARED_BENCH_OBJECTS)/accounts.o

$(SHARED_BENCH)/libgc/churn: $(SHARED_BENCH_OBJECTS)/churn.libgc.o \
		$(HEAP_BENCH_OBJECTS)/collector/on-libgc.o $(SHARED_BENCH_SUPPORT)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -o $@ $^ -lgc

.PHONY: bench-programs-shared
bench-programs-shared: $(SHARED_BENCH_FALLOW)
	@:

ifneq ($(filter bench-programs-shared,$(MAKECMDGOALS)),)
bench-programs-shared: $(if $(bench_has_libgc),$(SHARED_BENCH)/libgc/churn) \
	$(if $(BENCH_JDK),$(HEAP_BENCH)/java/Run.class)
endif
