/* SPDX-License-Identifier: MIT */
/* Requests on their way to one of the pager's threads, and the bell that wakes it. */
#include "uffd/mailbox.h"

#include "base/kernel/sys.h"

enum bell {
	BELL_QUIET,
	BELL_RUNG,
	BELL_SLEEPING,
	BELL_NAPPING,
};

static bool mailbox_can_wait(const struct request *request)
{
	return request->kind == REQUEST_FILL || request->kind == REQUEST_PREFAULT;
}

bool mailbox_post(struct mailbox *mailbox, const struct request *request)
{
	bool fits;

	lock_acquire(&mailbox->lock);
	fits = !mailbox->forget_everything && mailbox->posted - mailbox->taken < MAILBOX_CAPACITY;
	if (fits)
		mailbox->requests[mailbox->posted++ % MAILBOX_CAPACITY] = *request;
	else if (request->kind == REQUEST_FORGET)
		mailbox->forget_everything = true;
	lock_release(&mailbox->lock);
	/* A napper takes the lock on waking, and only then may it go to sleep. */
	if (!mailbox_can_wait(request) || relaxed_load(&mailbox->bell) != BELL_NAPPING)
		mailbox_ring(mailbox);
	return fits;
}

bool mailbox_take(struct mailbox *mailbox, struct request *request)
{
	bool found = true;

	lock_acquire(&mailbox->lock);
	if (mailbox->taken != mailbox->posted) {
		*request = mailbox->requests[mailbox->taken++ % MAILBOX_CAPACITY];
	} else {
		found = mailbox->forget_everything;
		mailbox->forget_everything = false;
		*request = (struct request){ .kind = REQUEST_FORGET, .span = { NULL, SIZE_MAX } };
	}
	lock_release(&mailbox->lock);
	return found;
}

void mailbox_ring(struct mailbox *mailbox)
{
	/* Pairs with the exchange in mailbox_listen(). */
	if (atomic_exchange(&mailbox->bell, BELL_RUNG) >= BELL_SLEEPING)
		sys_futex_wake(&mailbox->bell);
}

void mailbox_listen(struct mailbox *mailbox)
{
	atomic_exchange(&mailbox->bell, BELL_QUIET);
}

void mailbox_sleep(struct mailbox *mailbox, uint64_t deadline, uint64_t nap_end)
{
	const enum bell state = nap_end == NEVER ? BELL_SLEEPING : BELL_NAPPING;
	unsigned int quiet = BELL_QUIET;

	if (atomic_compare_exchange_strong(&mailbox->bell, &quiet, state))
		sys_futex_wait(&mailbox->bell, state, clock_earlier(deadline, nap_end));
}

void mailbox_reset_in_child(struct mailbox *mailbox)
{
	lock_break(&mailbox->lock);
	relaxed_store(&mailbox->bell, BELL_QUIET);
	if (lock_is_mine(&mailbox->lock))
		return;
	mailbox->taken = mailbox->posted;
	mailbox->forget_everything = false;
}
