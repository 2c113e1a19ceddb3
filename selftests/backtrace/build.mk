# SPDX-License-Identifier: MIT
# Backtraces, through the public interface. They borrow the heap collection's world.

LINKAGE.backtrace := world
link_with.world := $(call objects,selftests/heap/support/world.c selftests/heap/support/list.c) \
	$(LIB_SHARED)
