/* SPDX-License-Identifier: MIT */
/* Finds the host's C++ runtime, which a C program may have loaded privately for one library. */
#include "malloc/preload/runtime.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/kernel/sys.h"

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"
#define THROW_BAD_ALLOC "_ZSt17__throw_bad_allocv"

typedef void new_handler(void);

/* Bound at start in a C++ program, so that it needs no lookup once memory has run out. */
extern new_handler *linked_get_new_handler(void) __asm__(GET_NEW_HANDLER) __attribute__((weak));
extern void linked_throw_bad_alloc(void) __asm__(THROW_BAD_ALLOC) __attribute__((weak));

void *runtime_find(void *_Atomic *cached, const char *symbol)
{
	static const char *const names[] = { "libstdc++.so.6", "libc++.so.1" };

	for (size_t i = 0; !*cached && i < ARRAY_SIZE(names); i++) {
		void *runtime = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);

		if (runtime)
			*cached = dlsym(runtime, symbol);
	}
	return *cached;
}

bool runtime_call_new_handler(void)
{
	static void *_Atomic cached;
	new_handler *(*get)(void) = linked_get_new_handler;
	new_handler *handler;

	if (!get)
		get = (new_handler * (*)(void)) runtime_find(&cached, GET_NEW_HANDLER);
	handler = get ? get() : NULL;
	if (handler)
		handler();
	return handler;
}

void runtime_throw_bad_alloc(void)
{
	static const char message[] =
		"fallow: out of memory, and no C++ runtime to throw bad_alloc\n";
	static void *_Atomic cached;
	void (*throw)(void) = linked_throw_bad_alloc;

	if (!throw)
		throw = (void (*)(void))runtime_find(&cached, THROW_BAD_ALLOC);
	if (throw)
		throw();
	sys_call(SYS_write, STDERR_FILENO, message, strlen(message));
	abort();
}
