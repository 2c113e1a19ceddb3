/* SPDX-License-Identifier: MIT */
/* Requests on their way to one of the pager's threads. Posting one never waits for it to be served. */
#ifndef FALLOW_UFFD_MAILBOX_H
#define FALLOW_UFFD_MAILBOX_H

#include "base/kernel/clock.h"
#include "base/threads/lock.h"
#include "uffd/pager.h"

#define MAILBOX_CAPACITY 128

enum request_kind {
	REQUEST_FILL,
	REQUEST_PREFAULT,
	REQUEST_WATCH,
	REQUEST_FORGET,
	REQUEST_SAMPLE,
	REQUEST_RECYCLE,
};

struct request {
	enum request_kind kind;
	struct span span;
	const struct target *target; /* FILL and WATCH */
	int cpu;		     /* FILL: where the program was running, or -1 */
	union {
		uint64_t made_at;	     /* FILL */
		size_t written_before;	     /* WATCH */
		struct pager_sample *sample; /* SAMPLE */
	};
};

/* Pages that are returned after @made_at are left out. */
static inline struct request request_to_fill(struct span units, const struct target *target,
					     int cpu, uint64_t made_at)
{
	return (struct request){
		.kind = REQUEST_FILL,
		.span = units,
		.target = target,
		.cpu = cpu,
		.made_at = made_at,
	};
}

struct mailbox {
	struct lock lock;
	_Atomic unsigned int bell;
	unsigned int posted;
	unsigned int taken;
	bool forget_everything;
	struct request requests[MAILBOX_CAPACITY];
};

/* False if the mailbox is full. A FORGET is never lost: it widens to forget everything. */
bool mailbox_post(struct mailbox *mailbox, const struct request *request);
bool mailbox_take(struct mailbox *mailbox, struct request *request);

/* Makes its thread look around. Whatever was stored before is visible to it when it does. */
void mailbox_ring(struct mailbox *mailbox);

/* That thread calls this before it looks for work. */
void mailbox_listen(struct mailbox *mailbox);

/* And this when it has found none. Unless @nap_end is NEVER, requests for pages wait until then. */
void mailbox_sleep(struct mailbox *mailbox, uint64_t deadline, uint64_t nap_end);

void mailbox_reset_in_child(struct mailbox *mailbox);

#endif
