/* SPDX-License-Identifier: MIT */
/* The heap that the snapshot benchmark restores: modules, each a syntax tree with names at its leaves. */
#ifndef BENCH_SNAPSHOT_MODULES_H
#define BENCH_SNAPSHOT_MODULES_H

#include <fallow/fallow.h>

/* Where the image that is simply mapped must go. */
#define MODULES_IMAGE_ADDRESS ((char *)FALLOW_SNAPSHOT_ADDRESS)

/* Odd values are numbers. */
struct syntax {
	struct fallow_object object;
	uint32_t kind;
	uint32_t line;
	fallow_value left;
	fallow_value right;
};

enum {
	SYNTAX_NAME,
	SYNTAX_KINDS = 24
}; /* a name's left is its text */

struct text {
	struct fallow_array array;
	char bytes[];
};

struct table {
	struct fallow_array array;
	fallow_value slots[]; /* for each module, its tree and what that adds up to */
};

enum modules_class {
	MODULES_SYNTAX,
	MODULES_TEXT,
	MODULES_TABLE,
	MODULES_CLASSES
};

extern struct fallow_class *modules_classes[MODULES_CLASSES];

/* Creates the classes and a heap. */
struct fallow_thread *modules_attach(void);

/* Reads all of a tree. */
uint32_t modules_add_up(const struct syntax *tree);

#endif
