# SPDX-License-Identifier: MIT
# Snapshots. They borrow the heap collection's world.
#
#   make fuzz [FUZZ_SECONDS=N]

LINKAGE.snapshot := world

$(BUILD)/obj/selftests/snapshot/%.o: PART_FLAGS := -DXXH_INLINE_ALL

FUZZ_SECONDS ?= 60
FUZZ_BUILD := $(BUILD)/fuzz

$(BUILD)/snapshot-fuzzer: $(call objects,selftests/snapshot/fuzz/reader.c \
		selftests/snapshot/support/forge.c selftests/snapshot/support/sample.c) $(LIB_OBJECTS)
	$(call quiet,LD) $(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^

.PHONY: fuzz
fuzz:
	@tools/scripts/packages.sh lint
	@$(MAKE) --no-print-directory -j$$(nproc) BUILD=$(FUZZ_BUILD) CC=clang \
		SANITIZE=address,undefined,fuzzer-no-link $(FUZZ_BUILD)/snapshot-fuzzer
	@mkdir -p $(FUZZ_BUILD)/corpus && cp selftests/snapshot/*.snapshot $(FUZZ_BUILD)/corpus
	cd $(FUZZ_BUILD) && ./snapshot-fuzzer -max_total_time=$(FUZZ_SECONDS) corpus
