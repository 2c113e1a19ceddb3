/* SPDX-License-Identifier: MIT */
/* Which system calls change a process's standing. */
#ifndef FALLOW_PRELOAD_CLASSIFY_H
#define FALLOW_PRELOAD_CLASSIFY_H

#include "base/kernel/sys.h"
#include "service/standing.h"

enum standing_change classify_call(long number, const long arguments[SYS_ARGUMENTS_MAX]);

/* Whether that call may have failed with @error for a file or a range that one of Fallow's threads has. */
bool classify_is_refused_as_busy(long number, const long arguments[SYS_ARGUMENTS_MAX], int error);

/* Whether that call sets a limit which counts mapped memory, resident or not. */
bool classify_limits_mappings(long number, const long arguments[SYS_ARGUMENTS_MAX]);

#endif
