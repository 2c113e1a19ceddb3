/* SPDX-License-Identifier: MIT */
/* Text that is put together in memory, so that a file is replaced only by the whole of it. */
#ifndef FALLOWCTL_CLI_DOCUMENT_H
#define FALLOWCTL_CLI_DOCUMENT_H

#include <stdbool.h>
#include <stdio.h>

struct document {
	FILE *file;
	char *text;
	size_t size;
};

/* Returns the stream to write it to. */
FILE *document_open(struct document *document);

/* Closes the stream. The caller frees @document->text. */
void document_close(struct document *document);

/* Whether @path is "-", which stands for standard output. */
bool document_is_stdout(const char *path);

/* Closes the stream, and writes and frees the text. @path may be "-". A failure ends the command. */
void document_save(struct document *document, const char *path);

#endif
