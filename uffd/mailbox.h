/* SPDX-License-Identifier: MIT */
/* Requests on their way to one of the pager's threads. Posting one never waits for it to be served. */
#ifndef FALLOW_UFFD_MAILBOX_H
#define FALLOW_UFFD_MAILBOX_H

#include "base/kernel/clock.h"
#include "base/threads/lock.h"
#include "numa/target.h"

#define MAILBOX_CAPACITY 128

enum request_kind {
	REQUEST_FILL,
	REQUEST_PREFAULT,
	REQUEST_FOLLOW,
	REQUEST_FORGET,
	REQUEST_SAMPLE,
	REQUEST_RECYCLE,
};

struct request {
	enum request_kind kind;
	struct span span;
	const struct target *target; /* FILL and FOLLOW */
	int cpu;		     /* FILL: where the program was running, or -1 */
	union {
		uint64_t made_at;	      /* FILL: pages that are returned later are left out */
		size_t written_before;	      /* FOLLOW */
		_Atomic unsigned int *answer; /* SAMPLE */
	};
};

struct mailbox {
	struct lock lock;
	_Atomic unsigned int state;
	unsigned int posted;
	unsigned int taken;
	bool forget_everything;
	struct request requests[MAILBOX_CAPACITY];
};

/* False if the mailbox is full. A FORGET is never lost: it widens to forget everything. */
bool mailbox_post(struct mailbox *mailbox, const struct request *request);
bool mailbox_take(struct mailbox *mailbox, struct request *request);

/* Wakes the mailbox's thread, which then sees whatever was stored before. */
void mailbox_wake(struct mailbox *mailbox);

/* The thread calls this before it looks for work. */
void mailbox_listen(struct mailbox *mailbox);

/* It calls this on finding none. Unless @nap_end is NEVER, requests for pages wait until then. */
void mailbox_sleep(struct mailbox *mailbox, uint64_t deadline, uint64_t nap_end);

void mailbox_reset_in_child(struct mailbox *mailbox);
void mailbox_check(const struct mailbox *mailbox);

#endif
