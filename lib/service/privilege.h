/* SPDX-License-Identifier: MIT */
/* The host's changes of privileges, namespaces and sandboxes, and what each means for Fallow's threads. */
#ifndef FALLOW_SERVICE_PRIVILEGE_H
#define FALLOW_SERVICE_PRIVILEGE_H

#include "base/compiler.h"

enum privilege_change {
	PRIVILEGE_UNCHANGED,
	PRIVILEGE_NAMESPACES,
	PRIVILEGE_CREDENTIALS,
	PRIVILEGE_NO_NEW_PRIVS,
	PRIVILEGE_LANDLOCK,
	PRIVILEGE_FILTER,
	PRIVILEGE_NEEDS_ABSENCE, /* the kernel may refuse the call because of something that Fallow's threads hold */
};

/* Makes @call, which fails with a negative number, without the threads. Keeps its result and errno. */
PRIVATE_API long fallow_privilege_change(enum privilege_change change, long (*call)(void *data),
					 void *data);

#endif
