# SPDX-License-Identifier: MIT
# The malloc suite's programs, which build on musl too.

BENCH_SOURCES := $(wildcard tools/bench/workloads/*.c)
BENCH_WORKLOADS := $(BENCH_SOURCES:tools/bench/%.c=$(BUILD)/bench/%)
BENCH_SUPPORT := $(call objects,$(wildcard tools/bench/support/*.c))

# The compiler must make every call to the allocator, and every store into what it returns.
$(call objects,$(BENCH_SOURCES)): PART_FLAGS := \
	$(addprefix -fno-builtin-,malloc calloc realloc free memset)

$(BENCH_WORKLOADS): $(BUILD)/bench/%: $(BUILD)/obj/tools/bench/%.o $(BENCH_SUPPORT)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -o $@ $^
