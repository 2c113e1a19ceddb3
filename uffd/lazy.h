/* SPDX-License-Identifier: MIT */
/*
 * The page source of snapshots: a range whose chunks are read as they are touched. Each such range
 * has a fault service with its own table of fds. It makes do with a user-mode-only userfaultfd, and
 * then a system call that meets a missing page fails.
 */
#ifndef FALLOW_UFFD_LAZY_H
#define FALLOW_UFFD_LAZY_H

#include "base/files/guarded-fd.h"
#include "uffd/faults.h"
#include "uffd/owners.h"
#include "uffd/staging.h"

struct lazy_range;

/* Where the bytes come from. These run on the range's thread, and must not allocate. */
struct lazy_reader {
	size_t chunk; /* bytes read at a time: a power of two, from 1 to 16 pages */
	int (*open)(struct lazy_range *range);
	void (*close)(struct lazy_range *range);
	/*
	 * Writes the contents of @chunks to @staging, which holds zeros. The chunks before number
	 * @horizon are likely to be next. Returns 0, or a negative errno that stops the process.
	 */
	int (*read)(struct lazy_range *range, struct span chunks, size_t horizon, char *staging);
};

struct lazy_range {
	/* The caller sets these. */
	struct span span; /* inaccessible at first */
	const struct lazy_reader *reader;
	const struct target *target;
	_Atomic bool *supplied; /* for each chunk, and set before any of it is there */
	struct guarded_fd file; /* which the thread has under the same number */

	struct fault_service faults;
	bool huge_pages;
	struct staging small_staging;
	struct staging huge_staging;
	_Atomic unsigned int has_started;
	int start_result;
	struct owned_range *entry;
	unsigned int generation;	      /* of the process that the thread is in */
	const char *_Atomic finished_because; /* why all of it was loaded early, or NULL */
};

/* Has @range supplied from now on, through forks too. Returns NULL, or else why not as a static phrase. */
const char *lazy_add(struct lazy_range *range);

/* Ends that. Returns false in the child of a raw fork, where the range is not mapped at all. */
bool lazy_remove(struct lazy_range *range);

void lazy_check(const struct lazy_range *range);

#endif
