# SPDX-License-Identifier: MIT
# The live view, the profiler, reports and heap dumps.

LINKAGE.tools := world
LINKAGE.tools/stats_server := objects
LINKAGE.tools/probes := inner-world
LINKAGE.tools/helpers/objects := emitter
LINKAGE.tools/helpers/straits := shared

# Lazy binding takes more stack than the profiler may.
$(TEST_BUILD)/tools/helpers/straits: TEST_LDFLAGS := -Wl,-z,now
