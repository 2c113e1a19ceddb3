/* SPDX-License-Identifier: MIT */
/* JSON output. */
#ifndef FALLOW_BASE_TEXT_JSON_H
#define FALLOW_BASE_TEXT_JSON_H

#include <stdio.h>

/* Returns the length of the well-formed UTF-8 sequence at @bytes, or 0. */
size_t json_sequence_length(const unsigned char *bytes);

/* Writes @text quoted, with U+FFFD for each byte that is not UTF-8; null for NULL. */
void json_write_string(FILE *file, const char *text);

#endif
