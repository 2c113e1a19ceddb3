# SPDX-License-Identifier: MIT
# The live view, the profiler, reports and heap dumps.

LINKAGE.tools := world
LINKAGE.tools/envoy := objects
LINKAGE.tools/probes := inner-world
LINKAGE.tools/helpers/objects := emitter
