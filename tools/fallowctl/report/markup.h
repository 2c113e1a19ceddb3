/* SPDX-License-Identifier: MIT */
/* Pieces of HTML. Whatever comes from a profile must go through markup_text(). */
#ifndef FALLOWCTL_REPORT_MARKUP_H
#define FALLOWCTL_REPORT_MARKUP_H

#include <stdint.h>
#include <stdio.h>

/* For an element's content, or for an attribute in quotes. */
void markup_text(FILE *file, const char *text);

/* An element @tag with a rounded size, whose tooltip has the exact one. */
void markup_bytes(FILE *file, const char *tag, uint64_t bytes);

/* Likewise, with its sign. */
void markup_change(FILE *file, const char *tag, int64_t bytes);

#endif
