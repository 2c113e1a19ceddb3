/* SPDX-License-Identifier: MIT */
/* Each thread's count of its critical sections. */
#include "base/threads/critical.h"

THREAD_LOCAL bool critical_holds_all_locks;
THREAD_LOCAL unsigned char critical_depth;
