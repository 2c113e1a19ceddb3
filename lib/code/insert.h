/* SPDX-License-Identifier: MIT */
/* Writes new code into a page of an mprotect-mode space while other threads run its old code. The page is never writable. */
#ifndef FALLOW_CODE_INSERT_H
#define FALLOW_CODE_INSERT_H

#include "code/space.h"

/* For the insertions of one scope. */
struct inserter {
	bool has_tried;
	int memory; /* or negative */
};

/* With the space's lock. Returns 0 or a negative errno. */
int insert_code(struct inserter *inserter, struct fallow_code_space *space, struct span target,
		const char *bytes);

void insert_finish(const struct inserter *inserter);

#endif
