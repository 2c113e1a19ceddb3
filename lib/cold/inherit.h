/* SPDX-License-Identifier: MIT */
/*
 * How a child comes to have its parent's cold pages. For the length of a fork the service lifts its advice, so the
 * child gets the ranges, the quarantines and the store, all copied on write. Its ranges are not registered, and read
 * as zeros, until it has made them so.
 */
#ifndef FALLOW_COLD_INHERIT_H
#define FALLOW_COLD_INHERIT_H

#include "cold/range.h"
#include "cold/spill.h"

/* The fds that a child needs. Any may be -1. */
struct inherit_fds {
	int device; /* see uffd_open_device() */
	int files[SPILL_FILES_MAX];
};

/* For the service. The first gives its own fds for the files, and returns whether it has succeeded. The second follows in any case. */
bool inherit_begin_fork(int files[SPILL_FILES_MAX]);
void inherit_end_fork(void);

/* In the child: drops what is private, and makes the records agree with each other. */
void inherit_records(const int files[SPILL_FILES_MAX]);

/* Then, with its own userfaultfd open: registers its ranges. Returns 0 or a negative errno. */
int inherit_ranges(void);

#endif
