/* SPDX-License-Identifier: MIT */
/* Which of the host's system calls concern Fallow. */
#ifndef FALLOW_PRELOAD_CLASSIFY_H
#define FALLOW_PRELOAD_CLASSIFY_H

#include <stdbool.h>

#include "base/kernel/syscall.h"
#include "service/privilege.h"

enum privilege_change classify_call(long number, const long arguments[SYS_ARGUMENTS_MAX]);

/* Whether the call may have failed with @error because Fallow's threads hold a file or a range. */
bool classify_is_refused_as_busy(long number, const long arguments[SYS_ARGUMENTS_MAX], int error);

/* Whether the call sets a limit on mapped memory, resident or not. */
bool classify_limits_mappings(long number, const long arguments[SYS_ARGUMENTS_MAX]);

#endif
