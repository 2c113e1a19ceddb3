/* SPDX-License-Identifier: MIT */
/* Allocation that exits rather than fails, and string tests. */
#ifndef FALLOWCTL_UTIL_H
#define FALLOWCTL_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/compiler.h"

/* Returns a string for the caller to free. */
char *xformat(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
void *xreallocarray(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
void xsetenv(const char *name, const char *value);

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

#endif
