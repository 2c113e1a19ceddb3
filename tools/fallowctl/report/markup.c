/* SPDX-License-Identifier: MIT */
/* Escapes text, and writes sizes. */
#include "tools/fallowctl/report/markup.h"

#include "tools/fallowctl/cli/text.h"

void markup_text(FILE *file, const char *text)
{
	for (; *text; text++) {
		if (strchr("&<>\"'", *text))
			fprintf(file, "&#%d;", *text);
		else
			fputc((unsigned char)*text < ' ' ? ' ' : *text, file);
	}
}

void markup_bytes(FILE *file, const char *tag, uint64_t bytes)
{
	fprintf(file, "<%s title=\"%lu bytes\">%s</%s>", tag, bytes, text_of_bytes(bytes).text,
		tag);
}

void markup_change(FILE *file, const char *tag, int64_t bytes)
{
	const char *sign = bytes < 0 ? "&minus;" : "+";

	fprintf(file, "<%s title=\"%ld bytes\">%s%s</%s>", tag, bytes, bytes ? sign : "",
		text_of_bytes(bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes).text, tag);
}
