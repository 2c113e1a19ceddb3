# SPDX-License-Identifier: MIT
# libfallow-gc.so: through libgc's own headers, and under the programs that link libgc.

LINKAGE.libgc := collector
link_with.collector := $(LIB_GC) $(LIB_SHARED)

# These link the real libgc, and run on it as well as under the preload.
ON_EITHER := debugging extensions hooks
$(foreach test,$(ON_EITHER),$(eval LINKAGE.libgc/$(test) := libgc))
link_with.libgc := $(STATELESS_OBJECTS)
$(ON_EITHER:%=$(TEST_BUILD)/libgc/%): TEST_LDFLAGS := -lgc

# Debian's libgc lacks the newest functions. Tests that need this one are skipped until it has been fetched.
NEWEST_LIBGC := $(abspath $(BUILD))/cache/bdw-gc
.PHONY: newest-libgc
newest-libgc: $(NEWEST_LIBGC)/lib/libgc.so.1
$(NEWEST_LIBGC)/lib/libgc.so.1:
	$(call quiet,FETCH) micromamba create --yes --quiet --no-deps --channel conda-forge \
		--root-prefix $(NEWEST_LIBGC)-root --prefix $(NEWEST_LIBGC) bdw-gc
