/* SPDX-License-Identifier: MIT */
/* Which system calls change a process's standing. */
#ifndef FALLOW_PRELOAD_CLASSIFY_H
#define FALLOW_PRELOAD_CLASSIFY_H

#include "base/sys.h"
#include "service/standing.h"

enum standing_change classify_call(long number, const long arguments[SYS_ARGUMENTS_MAX]);

/* Whether that call has failed with @error because it met a range of one of Fallow's userfaultfds. */
bool classify_is_refused_range(long number, const long arguments[SYS_ARGUMENTS_MAX], int error);

#endif
