/* SPDX-License-Identifier: MIT */
/* Calls that change a process's standing with the kernel, and what each means for Fallow's threads. */
#ifndef FALLOW_SERVICE_STANDING_H
#define FALLOW_SERVICE_STANDING_H

#include "base/compiler.h"

enum standing_change {
	STANDING_UNCHANGED,
	STANDING_NAMESPACES,
	STANDING_PRIVILEGES,
	STANDING_NO_NEW_PRIVILEGES,
	STANDING_LANDLOCK,
	STANDING_FILTER,
	STANDING_IN_THE_WAY, /* the kernel may refuse it for something that Fallow's threads have */
};

/* Makes @call, which returns a negative number if it fails. Its result and errno are passed on. */
PRIVATE_API long fallow_standing_change(enum standing_change change, long (*call)(void *data),
					void *data);

#endif
