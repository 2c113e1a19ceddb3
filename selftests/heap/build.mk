# SPDX-License-Identifier: MIT
# The managed heap, through its public interface. Only pacing the pager needs to see inside.

LINKAGE.heap/population := objects
