// SPDX-License-Identifier: MIT
/*
 * The pager's thread, and the requests that the host's threads make of it. The thread sleeps on a
 * futex, which those can reach, and leaves when it has had nothing to do for a while.
 */
#include "uffd/pager.h"

#include <sched.h>

#include "base/loader/libc.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/signals.h"
#include "service/service.h"
#include "uffd/follow.h"
#include "uffd/mover.h"
#include "uffd/node_worker.h"
#include "uffd/residency.h"

#define LINGER (2 * SECOND)
#define RESTART_AFTER SECOND

#define NOT_NEEDED "the heap has not needed a pager"

static struct {
	_Atomic(enum fallow_pager_mode) mode; /* that the thread found when it last started */
	const char *_Atomic reason;	      /* or NULL before its first start */
	_Atomic bool is_listening;	      /* it will see whatever is posted now */
	_Atomic bool is_wanted;		      /* something has been posted while it was not */
	_Atomic bool is_stopping;
	_Atomic uint64_t failed_at; /* when it could not be started, or 0 */
	bool huge_pages;
	struct service_thread thread;
} pager;

static struct mailbox mailbox = { .lock = LOCK_INITIALIZER(RANK_PAGER_MAILBOX) };

struct pager_status pager_status = { FALLOW_PAGER_OFF, NOT_NEEDED };

/* Whether a request would be acted on soon, by a thread that is there or that would be started. */
static bool pager_is_at_hand(void)
{
	const uint64_t failed_at = relaxed_load(&pager.failed_at);

	return service_is_at_hand() &&
	       (!failed_at || clock_roughly_now() - failed_at >= RESTART_AFTER);
}

bool pager_has_time(const struct target *target)
{
	return pager_is_at_hand() && load_has_time(target);
}

enum fallow_pager_mode pager_mode(const char **reason)
{
	struct mode_choice choice = { FALLOW_PAGER_OFF, service.obstacle };

	if (settings.pager == SETTINGS_PAGER_OFF) {
		choice = MODE_TURNED_OFF;
	} else if (!choice.reason && service_is_open()) {
		choice.mode = pager.mode;
		choice.reason = pager.reason;
		if (choice.mode == FALLOW_PAGER_FAULTS &&
		    node_worker_default_queue.zeros.has_given_up)
			choice = (struct mode_choice){ FALLOW_PAGER_THREAD,
						       "userfaultfd stopped working" };
		else if (!choice.reason)
			choice.reason = "the pager is starting";
	}
	*reason = choice.reason ? choice.reason : NOT_NEEDED;
	return choice.mode;
}

/* Updates pager_status. Another thread may store what it saw earlier, but then it looks again too. */
static void pager_publish(void)
{
	for (;;) {
		const char *reason;
		const enum fallow_pager_mode mode = pager_mode(&reason);

		if (mode == pager_status.mode && reason == pager_status.reason)
			return;
		pager_status.mode = mode;
		pager_status.reason = reason;
	}
}

static void pager_set_mode(struct mode_choice choice)
{
	pager.reason = choice.reason;
	pager.mode = choice.mode;
	pager_publish();
}

/* The allocation that first needs the pager posts before the thread has started. */
void pager_post(const struct request *request)
{
	if (settings.pager == SETTINGS_PAGER_OFF)
		return;
	mailbox_post(&mailbox, request);
	/* The thread lowers the flag and then takes the mailbox's lock, so one side sees the other. */
	if (!pager.is_listening && !atomic_exchange(&pager.is_wanted, true) && service_is_open())
		service_request();
}

void pager_fill(struct span units, const struct target *target)
{
	pager_post(&(struct request){ REQUEST_FILL, units, target, LIBC(sched_getcpu)(),
				      .made_at = clock_now() });
}

void pager_cancel_fills(struct span span)
{
	fill_cancel(span);
}

void pager_prefault(struct span pages)
{
	pager_post(&(struct request){ .kind = REQUEST_PREFAULT, .span = pages });
}

void pager_follow(struct span units, const struct target *target, size_t written_before)
{
	pager_post(&(struct request){ REQUEST_FOLLOW, units, target,
				      .written_before = written_before });
}

void pager_forget(struct span span)
{
	pager_post(&(struct request){ .kind = REQUEST_FORGET, .span = span });
}

bool pager_can_recycle(void)
{
	return pager_is_at_hand() && pager_status.mode == FALLOW_PAGER_UFFD &&
	       !mover_is_backing_off();
}

void pager_recycle(struct recycling *recycling)
{
	/* A child that a signal's handler forked meanwhile could not tell which pages had moved. */
	const struct held_signals signals = signals_hold();

	mover_offer(recycling);
	pager_post(&(struct request){ .kind = REQUEST_RECYCLE });
	mover_await(&pager.is_listening);
	signals_release(signals);
}

void pager_sample(struct span span, struct pager_sample *sample)
{
	if (pager_is_at_hand())
		pager_post(&(struct request){ REQUEST_SAMPLE, span, .answer = &sample->answer });
}

bool pager_take_sample(struct pager_sample *sample, unsigned int *gaps)
{
	if (!relaxed_load(&sample->answer))
		return false;
	*gaps = atomic_exchange(&sample->answer, 0) - 1;
	return true;
}

static void pager_answer_sample(const struct request *request)
{
	const size_t size = request->span.size;
	struct residency residency;
	const size_t gaps =
		residency_read(request->span, &residency) ? size : size - residency.written;

	relaxed_store(request->answer, (unsigned int)(gaps * PAGER_SAMPLE_WHOLE / size) + 1);
}

/* Returns whether there were any. */
static bool pager_take_requests(void)
{
	struct request request;
	bool found = false;

	ASSERT(role_current != ROLE_HOST);
	for (; mailbox_take(&mailbox, &request); found = true) {
		switch (request.kind) {
		case REQUEST_FILL:
			node_worker_fill(&request);
			break;
		case REQUEST_PREFAULT:
			sys_advise(request.span, MADV_POPULATE_WRITE);
			break;
		case REQUEST_FOLLOW:
			follow_add(&request);
			break;
		case REQUEST_FORGET:
			follow_forget(request.span);
			node_worker_forget(request.span);
			break;
		case REQUEST_SAMPLE:
			pager_answer_sample(&request);
			break;
		case REQUEST_RECYCLE:
			mover_recycle();
			break;
		}
	}
	return found;
}

static int pager_set_up(enum fallow_pager_mode mode)
{
	/* In the host's table an fd could be closed, or its number reused. */
	return role_current == ROLE_SERVICE ? node_worker_set_mode(mode, pager.huge_pages) :
					      -ENOSYS;
}

/* A userfaultfd that hears of the kernel's faults could not be had again after a setuid(). */
static bool pager_must_stay(void)
{
	return pager.mode == FALLOW_PAGER_FAULTS;
}

static bool pager_may_retire(void)
{
	pager.is_listening = false;
	pager.is_listening = pager_take_requests();
	return !pager.is_listening;
}

static void pager_check(void)
{
	REQUIRE(pager.is_listening && pager.reason);
	node_worker_check(pager.mode);
}

static void pager_run(UNUSED struct service_thread *thread)
{
	struct fill_queue *const queue = &node_worker_default_queue;
	uint64_t retire_at = clock_now() + LINGER;

	pager.huge_pages = mode_has_huge_pages();
	load_find_memory_limit();
	fill_init(queue, TARGET_ANYWHERE);
	follow_init(pager.huge_pages);
	pager_set_mode(mode_choose(pager_set_up));
	for (;;) {
		uint64_t deadline;
		bool was_asked;

		mailbox_listen(&mailbox);
		if (relaxed_load(&pager.is_stopping))
			break;
		if (FALLOW_CHECKED)
			pager_check();
		was_asked = pager_take_requests();
		deadline = follow_step();
		if (was_asked || deadline != NEVER)
			retire_at = clock_now() + LINGER;
		if (fill_step(queue))
			continue;
		if (deadline == NEVER && !pager_must_stay())
			deadline = retire_at;
		if (deadline != retire_at || clock_now() < retire_at)
			mailbox_sleep(&mailbox, deadline, load_nap_end(&queue->load));
		else if (pager_may_retire())
			break;
	}
	node_worker_stop_all();
}

static bool pager_is_needed(void)
{
	return service_is_open() && (pager.is_wanted || !pager.reason || pager_must_stay());
}

static enum service_need pager_need(void)
{
	if (service_is_open() && pager_must_stay())
		return SERVICE_RESIDENT;
	return pager.thread.is_started || pager_is_needed() ? SERVICE_BUSY : SERVICE_IDLE;
}

static uint64_t pager_tend(void)
{
	pager_publish();
	if (service_thread_has_finished(&pager.thread))
		service_thread_join(&pager.thread);
	if (pager.thread.is_started || !pager_is_needed())
		return NEVER;
	if (pager.failed_at && clock_now() - pager.failed_at < RESTART_AFTER)
		return pager.failed_at + RESTART_AFTER;
	pager.thread.name = "fallow-pager";
	pager.thread.run = pager_run;
	pager.is_stopping = false;
	pager.is_listening = true;
	pager.is_wanted = false;
	pager.failed_at = service_thread_start(&pager.thread) ? clock_roughly_now() : 0;
	if (pager.failed_at) {
		pager.is_listening = false;
		pager_set_mode((struct mode_choice){ FALLOW_PAGER_OFF, SERVICE_NO_THREAD });
	}
	return NEVER;
}

static void pager_stop(void)
{
	struct request request;

	pager.is_stopping = true;
	mailbox_wake(&mailbox);
	service_thread_join(&pager.thread);
	pager.is_listening = false;
	pager.is_wanted = false;
	pager.failed_at = 0;
	/* Requests are hints, and may be stale by the time that there is another thread. */
	while (mailbox_take(&mailbox, &request))
		continue;
	load_forget_verdicts();
}

static void pager_visit_locks(lock_visitor *visit)
{
	visit(&mailbox.lock);
}

static void pager_recover(UNUSED enum fork_kind kind)
{
	pager = (typeof(pager)){ 0 };
	mailbox_reset_in_child(&mailbox);
	node_worker_reset_in_child();
	owners_reset_in_child();
	load_forget_verdicts();
	pager_status = (struct pager_status){ FALLOW_PAGER_OFF, NOT_NEEDED };
}

STARTUP_LAYER static void pager_init(void)
{
	static const struct fork_hooks hooks = { .visit_locks = pager_visit_locks,
						 .recover = pager_recover };
	static const struct service_client client = {
		.need = pager_need, .tend = pager_tend, .stop = pager_stop, .settle = pager_publish
	};

	if (settings.pager == SETTINGS_PAGER_OFF) {
		pager_publish();
		return;
	}
	fork_register(FORK_PAGER, &hooks);
	service_register(SERVICE_PAGER, &client);
}
