/* SPDX-License-Identifier: MIT */
/* Works on the text of demangled names, and of those from perf maps. */
#include "tools/fallowctl/report/names.h"

#include <stdio.h>

#include "tools/fallowctl/cli/document.h"
#include "tools/fallowctl/cli/text.h"

/* So much may stay between brackets: "(anonymous namespace)" fits, and Python's "<listcomp>". */
#define BRACKETED_MAX 19

/* The bracket that closes the one at @open, or NULL. "->" is in Rust's function types. */
static const char *name_find_closing(const char *open)
{
	const char close = *open == '<' ? '>' : ')';
	size_t depth = 0;

	for (const char *at = open; *at; at++) {
		depth += *at == *open;
		if (*at == close && at[-1] != '-' && !--depth)
			return at;
	}
	return NULL;
}

/* Where the last directory begins, in the path at @path. */
static const char *name_skip_directories(const char *path)
{
	const char *last = memrchr(path, '/', strcspn(path, " "));
	const char *before = memrchr(path, '/', (size_t)(last - path));

	return before ? before + 1 : path;
}

/* Rust's "<Type as Trait>::method" keeps its first brackets, since they hold the type. */
char *name_shorten(const char *name)
{
	struct document label;
	FILE *file = document_open(&label);

	for (const char *at = name; *at; at++) {
		const char *closing = at > name && strchr("<(", *at) ? name_find_closing(at) : NULL;

		if (*at == '/' && at > name && strchr(": ", at[-1]))
			at = name_skip_directories(at);
		if (!*at)
			break;
		fputc(*at, file);
		if (closing && closing - at - 1 > BRACKETED_MAX) {
			fputs("\u2026", file);
			at = closing - 1;
		}
	}
	document_close(&label);
	return label.text;
}

/* A C++ template's name follows its return type, and so the last space outside any brackets. */
static const char *name_skip_return_type(const char *label)
{
	const char *start = label;

	for (const char *at = label; *at && *at != '('; at++) {
		if (*at == ' ')
			start = at + 1;
		else if (*at == '<')
			at = name_find_closing(at) ?: at;
	}
	return start;
}

bool name_is_library(const char *label, const char *file)
{
	static const char *const prefixes[] = { "std::",  "__gnu_cxx::", "alloc::",
						"core::", "hashbrown::", "__rust_",
						"__rdl_", "__rustc::",	 "T as " };
	const char *name = name_skip_return_type(label);

	if (text_starts_with(label, "operator new") || strstr(file, "/include/c++/"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (text_starts_with(name + (*name == '<'), prefixes[i]))
			return true;
	}
	return false;
}
