/* SPDX-License-Identifier: MIT */
/* JSON output. */
#ifndef FALLOW_BASE_JSON_H
#define FALLOW_BASE_JSON_H

#include <stdio.h>

/* Writes @text quoted, with U+FFFD for each byte that is not UTF-8; null for NULL. */
void json_write_string(FILE *file, const char *text);

#endif
