/* SPDX-License-Identifier: MIT */
/* Old names, until their users have been renamed. */
#include "uffd/mover.h"
#define recycler_is_ready pager_can_recycle
#define recycler_move pager_recycle
#define RECYCLER_SOURCES_MAX RECYCLING_SOURCES_MAX
