# SPDX-License-Identifier: MIT
# The code space, through the public interface.

LINKAGE.code/helpers/spin := emitter
link_with.emitter := $(call objects,selftests/code/support/emit.c) $(LIB_SHARED)
