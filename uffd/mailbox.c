/* SPDX-License-Identifier: MIT */
/* A ring of requests, and the futex on which their thread sleeps. */
#include "uffd/mailbox.h"

#include "base/kernel/sys.h"

enum mailbox_state {
	MAILBOX_QUIET,
	MAILBOX_WOKEN,
	MAILBOX_SLEEPING,
	MAILBOX_NAPPING,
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
	/* A napping thread will see the request, since it takes the lock before it next sleeps. */
	if (!mailbox_can_wait(request) || relaxed_load(&mailbox->state) != MAILBOX_NAPPING)
		mailbox_wake(mailbox);
	return fits;
}

bool mailbox_take(struct mailbox *mailbox, struct request *request)
{
	bool found = true;

	lock_acquire(&mailbox->lock);
	if (FALLOW_CHECKED)
		mailbox_check(mailbox);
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

void mailbox_wake(struct mailbox *mailbox)
{
	/* Pairs with the exchange in mailbox_listen(). */
	if (atomic_exchange(&mailbox->state, MAILBOX_WOKEN) >= MAILBOX_SLEEPING)
		sys_futex_wake(&mailbox->state);
}

void mailbox_listen(struct mailbox *mailbox)
{
	atomic_exchange(&mailbox->state, MAILBOX_QUIET);
}

void mailbox_sleep(struct mailbox *mailbox, uint64_t deadline, uint64_t nap_end)
{
	const enum mailbox_state state = nap_end == NEVER ? MAILBOX_SLEEPING : MAILBOX_NAPPING;
	unsigned int quiet = MAILBOX_QUIET;

	if (atomic_compare_exchange_strong(&mailbox->state, &quiet, state))
		sys_futex_wait(&mailbox->state, state, clock_earlier(deadline, nap_end));
}

void mailbox_reset_in_child(struct mailbox *mailbox)
{
	lock_break(&mailbox->lock);
	relaxed_store(&mailbox->state, MAILBOX_QUIET);
	if (lock_is_mine(&mailbox->lock))
		return;
	mailbox->taken = mailbox->posted;
	mailbox->forget_everything = false;
}

void mailbox_check(const struct mailbox *mailbox)
{
	lock_assert_held(&mailbox->lock);
	REQUIRE(mailbox->posted - mailbox->taken <= MAILBOX_CAPACITY);
	REQUIRE(mailbox->state <= MAILBOX_NAPPING);
}
