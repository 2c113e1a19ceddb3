// SPDX-License-Identifier: MIT
/* Opens a plug-in from its constructor, by a name that only its own RUNPATH leads to. */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((constructor)) static void opener_start(void)
{
	if (dlopen("libdeep.so", RTLD_NOW | RTLD_DEEPBIND))
		fputs("opened;", stdout);
}
