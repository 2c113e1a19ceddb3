/* SPDX-License-Identifier: MIT */
/* Requests on their way to the pager's worker. Posting one never waits for it to be served. */
#ifndef FALLOW_UFFD_MAILBOX_H
#define FALLOW_UFFD_MAILBOX_H

#include "uffd/pager.h"

enum request_kind {
	REQUEST_FILL,
	REQUEST_PREFAULT,
	REQUEST_WATCH,
	REQUEST_FORGET,
	REQUEST_SAMPLE,
	REQUEST_JOB,
};

struct request {
	enum request_kind kind;
	struct span span;
	union {
		int cpu;	       /* FILL: where the program was running */
		size_t written_before; /* WATCH */
		struct pager_job *job; /* JOB */
	};
};

/* False if the mailbox is full. A FORGET is never lost: it widens to forget everything. */
bool mailbox_post(const struct request *request);
bool mailbox_take(struct request *request);

/* Makes the worker look around. Whatever was stored before is visible to it when it does. */
void mailbox_ring(void);

/* The worker calls this before it looks for work, and mailbox_sleep() when it has found none. */
void mailbox_listen(void);
void mailbox_sleep(uint64_t deadline);

void mailbox_lock(void);
void mailbox_unlock(void);
void mailbox_reset_in_child(void);

#endif
