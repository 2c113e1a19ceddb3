/* SPDX-License-Identifier: MIT */
/* The record of the roles. */
#include "base/threads/role.h"

THREAD_LOCAL enum role role_current;
THREAD_LOCAL bool role_is_bookkeeping;
_Atomic pid_t role_anchor;
_Atomic unsigned int role_threads_at_work;
