/* SPDX-License-Identifier: MIT */
/* Names and lines for addresses in ELF files, through elfutils. */
#ifndef FALLOW_DUMP_SYMBOLS_H
#define FALLOW_DUMP_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>

#include <fallow/error.h>

struct symbols;

/* Its strings last until the callback returns. */
struct source_line {
	const char *name;
	const char *linkage_name;
	const char *file; /* or empty */
	uint32_t line;
};

int symbols_load(struct fallow_error *error);

/* Where a file's separate debug information is looked for. */
enum symbols_search {
	SYMBOLS_WITHOUT_LINES, /* under /usr/lib/debug, and only for names, which is quick and small */
	SYMBOLS_BY_BUILD_ID, /* there too, with lines for all but the C library */
	SYMBOLS_ANYWHERE, /* also beside the file, and on the servers that DEBUGINFOD_URLS names */
};

/* NULL if @path is not a file with symbols that elfutils can read. */
struct symbols *symbols_open(const char *path, enum symbols_search search);
void symbols_close(struct symbols *symbols);

/*
 * Reports the functions at @address, as the file was linked: the inlined ones from the innermost, and then
 * the one that they are in. Returns false, and reports none, if no symbol covers it.
 */
bool symbols_find(const struct symbols *symbols, uintptr_t address,
		  void (*visit)(const struct source_line *line, void *data), void *data);

#endif
