/* SPDX-License-Identifier: MIT */
/*
 * The host's madvise(), for a preload to call on any thread or in a signal handler: the kernel does not
 * tell the cold service of advice.
 */
#ifndef FALLOW_COLD_HOST_H
#define FALLOW_COLD_HOST_H

#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"

PRIVATE_API bool fallow_cold_heeds(int advice);

/* For the advice that fallow_cold_heeds() accepts. Returns as sys_call() does. */
PRIVATE_API long fallow_cold_madvise(void *start, size_t size, int advice);

#endif
