# SPDX-License-Identifier: MIT
# White-box tests, linked with the objects of the library.

LINKAGE.base := objects

# The lock's checks are tested in every build, on checked copies of the two files that have them.
CHECKED_FLAGS := -UFALLOW_CHECKED -DFALLOW_CHECKED=1
CHECKED_SOURCES := lib/base/threads/lock.c lib/base/threads/fork.c

$(BUILD)/obj/checked/%.o: %.c $(FLAGS_STAMP)
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(CHECKED_FLAGS) -MMD -MP -c -o $@ $<

$(call objects,selftests/base/locks.c): PART_FLAGS := $(CHECKED_FLAGS)
LINKAGE.base/locks := checked-base
link_with.checked-base := $(call objects,$(addprefix checked/,$(CHECKED_SOURCES))) \
	$(filter-out $(call objects,$(CHECKED_SOURCES)),$(filter $(BUILD)/obj/lib/base/%,$(LIB_OBJECTS)))
