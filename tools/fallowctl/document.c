// SPDX-License-Identifier: MIT
/* Collects a file's text, and hands it over whole. */
#include <stdlib.h>
#include <string.h>

#include "base/kernel/replace.h"
#include "command.h"
#include "document.h"

FILE *document_open(struct document *document)
{
	document->file = open_memstream(&document->text, &document->size);
	if (!document->file)
		command_fail(EXIT_FAILURE, "out of memory");
	return document->file;
}

void document_save(struct document *document, const char *path)
{
	int result;

	if (ferror(document->file) || fclose(document->file) || !document->text)
		command_fail(EXIT_FAILURE, "out of memory");
	result = fallow_replace_file(path, document->text, document->size);
	free(document->text);
	if (result)
		command_fail(EXIT_FAILURE, "cannot write %s: %s", path, strerror(-result));
}
