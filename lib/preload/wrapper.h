/* SPDX-License-Identifier: MIT */
/* What the wrappers of the C library's functions are made of. */
#ifndef FALLOW_PRELOAD_WRAPPER_H
#define FALLOW_PRELOAD_WRAPPER_H

#include <stdarg.h>
#include <stdbool.h>

#include "base/compiler.h"
#include "base/kernel/syscall.h"
#include "base/threads/atomic.h"

#define EXPORT __attribute__((visibility("default")))

/* A program that is linked with the archive may define the name itself. */
#define EXPORT_WEAK __attribute__((visibility("default"), weak))

/* Every wrapped function takes up to seven words, and returns one in the same register. */
typedef long wrapped_function(long, long, long, long, long, long, long);

struct wrapper {
	const char *name;
	wrapped_function *_Atomic next;
};

struct wrapped_call {
	wrapped_function *function;
	bool returns_long;
	long words[SYS_ARGUMENTS_MAX + 1];
	/* The system call to make if there is no @function. */
	long number;
	const long *arguments;
};

/* NULL in a static program. */
wrapped_function *wrapper_next(struct wrapper *wrapper);

/* The same, with the type of @function. */
#define WRAPPER_NEXT(function, wrapper) ((typeof(function) *)(void (*)(void))wrapper_next(wrapper))

/* Makes the struct wrapped_call at @data. */
long wrapper_call(void *data);

/* A caller may have passed fewer than @count. The rest are whatever the registers hold. */
void wrapper_take_words(long *words, size_t count, va_list values);

#endif
