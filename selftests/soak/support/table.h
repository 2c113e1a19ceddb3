/* SPDX-License-Identifier: MIT */
/* A managed array of lists, each of which shows by its contents whether it is whole and in its place. */
#ifndef SELFTESTS_SOAK_TABLE_H
#define SELFTESTS_SOAK_TABLE_H

#include "selftests/soak/support/soak.h"

enum table_class {
	TABLE_SLOTS,
	TABLE_LINK,
	TABLE_TEXT,
	TABLE_CLASS_COUNT
};

extern struct fallow_class *table_classes[TABLE_CLASS_COUNT];

void table_make_classes(void);

/* A heap of its own with the caller attached, or NULL; and the end of one. */
struct fallow_thread *table_open_heap(struct fallow_heap_options options,
				      struct fallow_heap **heap);
void table_close_heap(struct fallow_thread *thread, struct fallow_heap *heap);

/* Return: a global reference to an empty table, whose word is 0 if that failed. */
struct fallow_ref table_create(struct fallow_thread *thread, size_t length);

/* Replaces a list. Some of its texts are allocated through @lender, which may be @thread. */
bool table_renew(struct fallow_thread *thread, struct fallow_thread *lender,
		 struct fallow_ref table, uint64_t *random);

void table_check_one(fallow_value table, uint64_t *random);

/* Return: how many lists it has. */
size_t table_check(fallow_value table);

#endif
