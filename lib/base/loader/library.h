/* SPDX-License-Identifier: MIT */
/*
 * Opens the libraries that only some features need. Linking them would slow every host's start, and
 * could change which copy of them a host gets.
 */
#ifndef FALLOW_BASE_LOADER_LIBRARY_H
#define FALLOW_BASE_LOADER_LIBRARY_H

#include <fallow/error.h>

#include "base/compiler.h"

/* A symbol, and the pointer that is to receive its address. */
struct library_import {
	const char *name;
	void *pointer;
};

#define LIBRARY_IMPORT(table, symbol)    \
	{                                \
#symbol, &(table).symbol \
	}

/* Enters the loader, so it must not be called from inside malloc or on the pager. */
int library_open(const char *soname, const struct library_import *imports, size_t count,
		 struct fallow_error *error);

/* The same, with the imports as its last arguments. */
#define LIBRARY_OPEN(soname, error, ...)                               \
	library_open(soname, (struct library_import[]){ __VA_ARGS__ }, \
		     ARRAY_SIZE(((struct library_import[]){ __VA_ARGS__ })), error)

#endif
