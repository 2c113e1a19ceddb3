/* SPDX-License-Identifier: MIT */
/* Collects a file's text, and hands it over whole. */
#include "tools/fallowctl/cli/document.h"

#include <stdlib.h>
#include <string.h>

#include "base/files/replace.h"
#include "tools/fallowctl/cli/command.h"

FILE *document_open(struct document *document)
{
	document->file = command_require_memory(open_memstream(&document->text, &document->size));
	return document->file;
}

void document_close(struct document *document)
{
	if (ferror(document->file) || fclose(document->file) || !document->text)
		command_fail(EXIT_FAILURE, "out of memory");
}

bool document_is_stdout(const char *path)
{
	return strcmp(path, "-") == 0;
}

/* command_exit() reports a failure to write to standard output. */
void document_save(struct document *document, const char *path)
{
	int result = 0;

	document_close(document);
	if (document_is_stdout(path))
		fwrite(document->text, 1, document->size, stdout);
	else
		result = fallow_replace_file(path, document->text, document->size);
	free(document->text);
	if (result)
		command_fail(EXIT_FAILURE, "cannot write %s: %s", path, strerror(-result));
}
