/* SPDX-License-Identifier: MIT */
/* Strings: formatting, comparing, and sizes and times for people to read. */
#ifndef FALLOWCTL_CLI_TEXT_H
#define FALLOWCTL_CLI_TEXT_H

#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "base/compiler.h"

/* Returns a string for the caller to free. Exits if there is no memory. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* Returns what follows @prefix on the first line of the file at @path that starts with it, or NULL. That is in @line. */
char *text_find_line(const char *path, const char *prefix, char line[PATH_MAX]);

struct short_text {
	char text[24];
};

/* Three or four digits and a unit, such as "12.5 MiB" and "340 us". */
struct short_text text_of_bytes(uint64_t bytes);
struct short_text text_of_time(uint64_t nanoseconds);

#endif
