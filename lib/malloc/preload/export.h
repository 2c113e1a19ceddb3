/* SPDX-License-Identifier: MIT */
/* How the preload marks the names that it takes over. */
#ifndef FALLOW_MALLOC_PRELOAD_EXPORT_H
#define FALLOW_MALLOC_PRELOAD_EXPORT_H

#include "preload/wrapper.h"

/* Exports @function under the linker's name @symbol as well. */
#define EXPORT_ALIAS(symbol, function) \
	__asm__(".globl " symbol "\n.type " symbol ", %function\n.set " symbol ", " #function)

#endif
