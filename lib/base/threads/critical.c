/* SPDX-License-Identifier: MIT */
/* Each thread's count of its critical sections. */
#include "base/threads/critical.h"

THREAD_LOCAL bool lock_holding_all;
THREAD_LOCAL unsigned char critical_depth;
