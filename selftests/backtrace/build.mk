# SPDX-License-Identifier: MIT
# Backtraces, through the public interface. They borrow the heap collection's world.

LINKAGE.backtrace := world
