# SPDX-License-Identifier: MIT
# The shared heap, through its public interface, with the heap collection's classes and lists.

$(patsubst selftests/%.c,$(TEST_BUILD)/%,$(wildcard selftests/shared/*.c)): \
	$(call objects,selftests/heap/support/world.c selftests/heap/support/list.c)
