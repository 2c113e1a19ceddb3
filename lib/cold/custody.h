/* SPDX-License-Identifier: MIT */
/*
 * The keeper's standing with the kernel. A parcel with pages away is registered, so that a touch waits for
 * them and every change is announced; and it is withheld from children, who would find zeros there.
 * While a change is announced but unread, the kernel refuses to move or copy pages, with EAGAIN.
 */
#ifndef FALLOW_COLD_CUSTODY_H
#define FALLOW_COLD_CUSTODY_H

#include "base/threads/atomic.h"
#include "cold/parcel.h"
#include "uffd/uffd.h"

struct custody {
	struct uffd uffd;
	struct uffd spare;
	size_t runs;	/* of registered parcels */
	bool is_ending; /* all are being handed back, which no new discard may put off */

	/* How many parcels are withheld. Once a forking thread has added its flag, that only falls. */
	_Atomic unsigned int withheld;
};

#define CUSTODY_FORKING (1U << 31)

extern struct custody custody;

/* Those that return an int give 0 or a negative errno. */
int custody_open(void);
void custody_close(void);

/* With parcels_lock held. Makes fork() wait until @parcel is released. */
int custody_withhold(struct parcel *parcel);

/*
 * With parcels_lock held. Makes it safe to borrow pages of @parcel and take them, until the next message is
 * read. Even if it fails, the parcel has to be released.
 */
int custody_take(struct parcel *parcel);

/* Hands back one that has nothing away, as far as the kernel will have it. */
void custody_release(struct parcel *parcel);

/* Puts that off for a while, since a discard of several units is about to reach it. */
void custody_hold_for_discard(struct parcel *parcel);

/* Records that @span, in @parcel, has been unmapped or mapped over. Nothing of it is away. */
void custody_lose(struct parcel *parcel, struct span span);

/* Hands back @span, which the host has remapped to @destination. Its parcels have yet to lose it. */
void custody_disown(struct span span, char *destination);

/* As uffd_copy() and uffd_zero(), but unread changes do not hold them up, and they may wake nobody. */
int custody_copy(struct span to, char *from, size_t *done);
int custody_zero(struct span to, size_t *done);

#endif
