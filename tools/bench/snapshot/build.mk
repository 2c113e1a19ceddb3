# SPDX-License-Identifier: MIT
# The snapshot suite's programs.

SNAPSHOT_BENCH := $(addprefix $(BUILD)/bench/snapshot/,build restore)

$(SNAPSHOT_BENCH): $(BUILD)/bench/%: $(BUILD)/obj/tools/bench/%.o $(LIB_SHARED) \
		$(call objects,tools/bench/snapshot/modules.c tools/bench/support/measure.c \
		tools/bench/support/workload.c)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN/../..' -o $@ $(filter %.o,$^) \
		$(LIB_SHARED)

.PHONY: bench-programs-snapshot
bench-programs-snapshot: $(SNAPSHOT_BENCH)
	@:
