/* SPDX-License-Identifier: MIT */
/* Requests on their way to the pager's worker, and the bell that wakes it. */
#include "uffd/mailbox.h"

#include "base/lock.h"
#include "base/sys.h"

#define CAPACITY 128

enum bell {
	BELL_QUIET,
	BELL_RUNG,
	BELL_SLEEPING,
};

static struct {
	struct lock lock;
	_Atomic unsigned int bell;
	unsigned int posted;
	unsigned int taken;
	bool forget_everything;
	struct request requests[CAPACITY];
} mailbox;

bool mailbox_post(const struct request *request)
{
	bool fits;

	lock_acquire(&mailbox.lock);
	fits = !mailbox.forget_everything && mailbox.posted - mailbox.taken < CAPACITY;
	if (fits)
		mailbox.requests[mailbox.posted++ % CAPACITY] = *request;
	else if (request->kind == REQUEST_FORGET)
		mailbox.forget_everything = true;
	lock_release(&mailbox.lock);
	mailbox_ring();
	return fits;
}

bool mailbox_take(struct request *request)
{
	bool found = true;

	lock_acquire(&mailbox.lock);
	if (mailbox.taken != mailbox.posted) {
		*request = mailbox.requests[mailbox.taken++ % CAPACITY];
	} else {
		found = mailbox.forget_everything;
		mailbox.forget_everything = false;
		*request = (struct request){ .kind = REQUEST_FORGET, .span = { NULL, SIZE_MAX } };
	}
	lock_release(&mailbox.lock);
	return found;
}

void mailbox_ring(void)
{
	/* Pairs with the exchange in mailbox_listen(). */
	if (atomic_exchange(&mailbox.bell, BELL_RUNG) == BELL_SLEEPING)
		sys_futex_wake(&mailbox.bell);
}

void mailbox_listen(void)
{
	atomic_exchange(&mailbox.bell, BELL_QUIET);
}

void mailbox_sleep(uint64_t deadline)
{
	unsigned int quiet = BELL_QUIET;

	if (atomic_compare_exchange_strong(&mailbox.bell, &quiet, BELL_SLEEPING))
		sys_futex_wait(&mailbox.bell, BELL_SLEEPING, deadline);
}

void mailbox_lock(void)
{
	lock_acquire(&mailbox.lock);
}

void mailbox_unlock(void)
{
	lock_release(&mailbox.lock);
}

void mailbox_reset_in_child(void)
{
	lock_break(&mailbox.lock);
	relaxed_store(&mailbox.bell, BELL_QUIET);
	mailbox.taken = mailbox.posted;
	mailbox.forget_everything = false;
}
