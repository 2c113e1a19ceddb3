/* SPDX-License-Identifier: MIT */
/* A file that is put together in memory, and replaces the previous one only if all of it fits. */
#ifndef FALLOWCTL_DOCUMENT_H
#define FALLOWCTL_DOCUMENT_H

#include <stdio.h>

struct document {
	FILE *file;
	char *text;
	size_t size;
};

/* Returns the stream to write it to. */
FILE *document_open(struct document *document);

/* Closes it. A failure ends the command. */
void document_save(struct document *document, const char *path);

#endif
