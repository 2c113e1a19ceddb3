// SPDX-License-Identifier: MIT
/* Finds the C library's own functions, past any wrapper. */
#include "base/libc.h"

#include "base/exports.h"

/* Every sanitizer that wraps malloc has this, even when it is linked into the program. */
extern size_t sanitizer_heap_size(void) __asm__("__sanitizer_get_heap_size") __attribute__((weak));

void *libc_find(const char *name, void *linked)
{
	void *own = sanitizer_heap_size ? NULL : exports_address(exports_libc(), name);

	return own ? own : linked;
}
