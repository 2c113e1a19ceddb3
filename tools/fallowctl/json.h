/* SPDX-License-Identifier: MIT */
/* JSON output. */
#ifndef FALLOWCTL_JSON_H
#define FALLOWCTL_JSON_H

#include <stdio.h>

/* Writes @text quoted, with U+FFFD for each byte that is not UTF-8; null for NULL. */
void json_write_string(FILE *file, const char *text);

#endif
