/* SPDX-License-Identifier: MIT */
/* Allocation that exits rather than fails, quantities for people to read, and string tests. */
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

struct quantity {
	char text[24];
};

/* Three or four digits and a unit, such as "12.5 MiB" and "340 us". */
struct quantity quantity_of_bytes(uint64_t bytes);
struct quantity quantity_of_time(uint64_t nanoseconds);

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

#endif
