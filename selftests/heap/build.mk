# SPDX-License-Identifier: MIT
# The managed heap, through its public interface. Only these need to see inside.

LINKAGE.heap/atlas := objects
LINKAGE.heap/population := objects
