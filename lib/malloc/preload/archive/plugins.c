/* SPDX-License-Identifier: MIT */
/* A static program could not get past a wrapper of dlopen(), so the archive has none, and rebinds at once. */
#include "base/loader/exports.h"
#include "preload/rebind.h"

__attribute__((constructor)) static void plugins_init(void)
{
	if (exports_find(exports_libc(), "pthread_once"))
		rebind_once();
}
