/* SPDX-License-Identifier: MIT */
/* Values as people type them: any letter case, spaces around, fractions and units. */
#ifndef FALLOW_BASE_TEXT_PARSE_H
#define FALLOW_BASE_TEXT_PARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Unlike strncasecmp(), it ignores the locale, and no preload can wrap it. */
bool parse_starts_with(const char *text, const char *word);

/* Whether @text is one of @words, which are in lower case with '|' between them. */
bool parse_is_one_of(const char *text, const char *words);

/* The words that turn any feature off: "0", "off", "no", "false" and "none". */
bool parse_is_off(const char *text);

/* "0", "00", "0.0": zero with no unit. */
bool parse_is_zero(const char *text);

/* Moves *@text past its leading space, and returns its length without the trailing space. */
size_t parse_trim(const char **text);

/* "512M", "512 MiB", "1.5g", "4096". Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* "1000". */
bool parse_count(const char *text, uint64_t *count);

/* "2.5s", "100ms", "1 min". A bare number is seconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds);

#endif
