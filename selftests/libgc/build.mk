# SPDX-License-Identifier: MIT
# libfallow-gc.so: through libgc's own headers, and under the programs that link libgc.

LINKAGE.libgc := collector
link_with.collector := $(LIB_GC) $(LIB_SHARED)
