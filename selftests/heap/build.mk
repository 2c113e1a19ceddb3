# SPDX-License-Identifier: MIT
# The managed heap, through its public interface. Only these need to see inside.

LINKAGE.heap/checks := objects
LINKAGE.heap/cycle := objects
LINKAGE.heap/metadata := objects
LINKAGE.heap/population := objects
