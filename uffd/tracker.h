/* SPDX-License-Identifier: MIT */
/*
 * Write tracking: which pages of some ranges have been written. It takes a userfaultfd with
 * asynchronous write protection, and so no signal, no thread and no privilege.
 */
#ifndef FALLOW_UFFD_TRACKER_H
#define FALLOW_UFFD_TRACKER_H

#include "base/data/span.h"
#include "base/files/guarded-fd.h"

/* All zeros is a closed one. Its fds are in the host's table, where they may be lost. */
struct tracker {
	bool is_open;
	unsigned int generation; /* of the process that opened it */
	struct guarded_fd uffd;
	struct guarded_fd pagemap;
};

/* Returns 0 or a negative errno: -EOPNOTSUPP if tracking can never work in this process. */
int tracker_open(struct tracker *tracker);

/*
 * Whether it is open, in this process, its fds are still its own, and no seccomp filter has come to
 * stand in its way. The functions after tracker_close() require this.
 */
bool tracker_is_sound(const struct tracker *tracker);

/* Closes whichever fds are still its own. */
void tracker_close(struct tracker *tracker);

/* -EBUSY while the pager has any of @span. Writes count from now on. */
int tracker_add(const struct tracker *tracker, struct span span);
void tracker_remove(const struct tracker *tracker, struct span span);

/* Forgets the writes so far. */
int tracker_arm(const struct tracker *tracker, struct span span);

enum tracker_scanning {
	TRACKER_LOOK,
	TRACKER_REARM, /* each page as it is reported, so that no write in between is missed */
};

/* Reports each run of pages written since the last arming, in order, while @found returns true. */
int tracker_scan(const struct tracker *tracker, struct span span, enum tracker_scanning how,
		 bool (*found)(struct span pages, void *data), void *data);

#endif
