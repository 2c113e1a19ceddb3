/* SPDX-License-Identifier: MIT */
/* The host's C++ runtime, for the things that only it can do. The preload does not link one. */
#ifndef FALLOW_MALLOC_PRELOAD_RUNTIME_H
#define FALLOW_MALLOC_PRELOAD_RUNTIME_H

#include <stdbool.h>

/* Calls the new-handler, which may throw. Returns false if there is none. */
bool runtime_call_new_handler(void);

_Noreturn void runtime_throw_bad_alloc(void);

/* The runtime's own definition of @symbol, kept in @cached; or NULL. */
void *runtime_find(void *_Atomic *cached, const char *symbol);

#endif
