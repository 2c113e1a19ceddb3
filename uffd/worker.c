/* SPDX-License-Identifier: MIT */
/*
 * The pager's working thread: it takes requests, fills and watches ranges, and does the chore.
 * It sleeps on a futex, which the host's threads can reach. They cannot reach its descriptors, so
 * waiting for faults takes a second thread.
 */
#include "uffd/worker.h"

#include "base/atomic.h"
#include "base/clock.h"
#include "base/helper.h"
#include "base/seccomp.h"
#include "base/sys.h"
#include "uffd/crew.h"
#include "uffd/load.h"
#include "uffd/mailbox.h"
#include "uffd/residency.h"
#include "uffd/watch.h"

static struct {
	struct mode_choice choice; /* the worker's own until it sets @settled */
	_Atomic bool settled;
	_Atomic bool stopping;
	_Atomic(enum pager_verdict) verdict;
	const struct pager_chore *chore;
	const struct pager_companion *_Atomic companions[PAGER_ROLE_COUNT];
	const struct pager_companion *started[PAGER_ROLE_COUNT];
} worker;

struct mailbox worker_mailbox;

void pager_set_chore(const struct pager_chore *chore)
{
	worker.chore = chore;
}

void pager_set_companion(enum pager_role role, const struct pager_companion *companion)
{
	worker.companions[role] = companion;
}

void fallow_prepare_companions(void)
{
	for (enum pager_role role = 0; role < PAGER_ROLE_COUNT; role++) {
		const struct pager_companion *companion = worker.companions[role];

		if (companion && companion->prepare)
			companion->prepare();
	}
}

enum pager_verdict pager_take_verdict(void)
{
	return atomic_exchange(&worker.verdict, PAGER_VERDICT_NONE);
}

static void worker_sample(struct span span)
{
	struct residency residency;
	bool dense = !residency_read(span, &residency) &&
		     residency_is_dense(residency.written, span.size);

	relaxed_store(&worker.verdict, dense ? PAGER_VERDICT_DENSE : PAGER_VERDICT_SPARSE);
}

static void worker_take_requests(void)
{
	struct request request;

	while (mailbox_take(&worker_mailbox, &request)) {
		switch (request.kind) {
		case REQUEST_FILL:
			crews_fill(&request);
			break;
		case REQUEST_PREFAULT:
			sys_advise(request.span, MADV_POPULATE_WRITE);
			break;
		case REQUEST_WATCH:
			watch_add(&request);
			break;
		case REQUEST_FORGET:
			watch_forget(request.span);
			crews_forget(request.span);
			break;
		case REQUEST_SAMPLE:
			worker_sample(request.span);
			break;
		}
	}
}

static void worker_settle(void)
{
	int error = helper_leave_host_descriptors();
	const bool has_own_descriptors = !error;
	bool huge_pages = mode_has_huge_pages();

	residency_open();
	load_find_memory_limit();
	crews_init(huge_pages);
	watch_init(huge_pages);
	/* A filter for all threads may have arrived since the choice was made. */
	if (worker.choice.mode == FALLOW_PAGER_UFFD && seccomp_has_tightened())
		worker.choice =
			(struct mode_choice){ FALLOW_PAGER_THREAD,
					      "a seccomp filter arrived as the pager started" };
	if (worker.choice.mode == FALLOW_PAGER_UFFD) {
		if (!error)
			error = crews_start_handler();
		if (error)
			worker.choice = mode_after_refusal(error);
	}
	for (enum pager_role role = 0; role < PAGER_ROLE_COUNT; role++) {
		worker.started[role] = has_own_descriptors ? worker.companions[role] : NULL;
		if (worker.started[role])
			worker.started[role]->start();
	}
	/* Pairs with the acquire in worker_mode(). */
	atomic_store_explicit(&worker.settled, true, memory_order_release);
	pager_publish();
}

static void worker_let_companions_speak(void)
{
	for (enum pager_role role = 0; role < PAGER_ROLE_COUNT; role++) {
		if (worker.started[role] && worker.started[role]->speak)
			worker.started[role]->speak();
	}
}

static void worker_run(struct helper *thread)
{
	(void)thread;
	worker_settle();
	for (;;) {
		uint64_t next_look;

		mailbox_listen(&worker_mailbox);
		if (relaxed_load(&worker.stopping))
			break;
		worker_take_requests();
		worker_let_companions_speak();
		next_look = watch_step();
		/* Nothing is filled after the chore until the requests that it made are taken. */
		if (load_take_need_for_room())
			worker.chore->make_room();
		else if (worker.chore->due() <= clock_now())
			worker.chore->run();
		else if (!crews_step())
			mailbox_sleep(&worker_mailbox,
				      clock_earlier(next_look, worker.chore->due()),
				      crews_nap_end());
	}
	for (enum pager_role role = 0; role < PAGER_ROLE_COUNT; role++) {
		if (worker.started[role])
			worker.started[role]->stop();
	}
	crews_stop();
}

static struct helper worker_thread = { .name = "fallow-pager", .run = worker_run };

int worker_start(struct mode_choice allowed)
{
	relaxed_store(&worker.settled, false);
	relaxed_store(&worker.stopping, false);
	worker.choice = allowed;
	return helper_start(&worker_thread);
}

bool worker_is_current(void)
{
	return helper_current() == &worker_thread;
}

void worker_stop(void)
{
	relaxed_store(&worker.stopping, true);
	mailbox_ring(&worker_mailbox);
	helper_join(&worker_thread);
}

struct mode_choice worker_mode(void)
{
	if (!atomic_load_explicit(&worker.settled, memory_order_acquire))
		return (struct mode_choice){ FALLOW_PAGER_OFF, "the pager is starting" };
	if (worker.choice.mode == FALLOW_PAGER_UFFD && !handler_is_serving(crews_handler()))
		return (struct mode_choice){ FALLOW_PAGER_THREAD, "userfaultfd stopped working" };
	return worker.choice;
}

void worker_reset_in_child(void)
{
	mailbox_reset_in_child(&worker_mailbox);
	crews_reset_in_child();
	load_reset_in_child();
}
