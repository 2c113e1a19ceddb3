/* SPDX-License-Identifier: MIT */
/* Whether a seccomp filter binds this thread. A filter may kill, and cannot be asked on what. */
#ifndef FALLOW_BASE_SECCOMP_H
#define FALLOW_BASE_SECCOMP_H

#include <stdbool.h>

bool seccomp_is_active(void);

/* Whether a filter has arrived since the library was loaded. */
bool seccomp_has_tightened(void);

#endif
