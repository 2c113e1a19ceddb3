/* SPDX-License-Identifier: MIT */
/*
 * The pager's working thread: it takes requests, and fills and watches ranges. It sleeps on a futex, which
 * the host's threads can reach, and leaves when it has had nothing to do for a while.
 */
#include "uffd/worker.h"

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/threads/atomic.h"
#include "service/thread.h"
#include "uffd/crew.h"
#include "uffd/load.h"
#include "uffd/recycler.h"
#include "uffd/residency.h"
#include "uffd/watch.h"

#define LINGER (2 * SECOND)
#define RETRY_AFTER SECOND

#define STARTING "the pager is starting"

static struct {
	_Atomic(enum fallow_pager_mode) mode;
	const char *_Atomic reason; /* or NULL before its first start */
	_Atomic bool is_listening;  /* it will see whatever is posted now */
	_Atomic bool is_wanted;	    /* something has been posted while it was not */
	_Atomic bool is_stopping;
	_Atomic uint64_t failed_at; /* or 0 */
} worker;

struct mailbox worker_mailbox;

void worker_post(const struct request *request)
{
	mailbox_post(&worker_mailbox, request);
	/* The thread lowers the flag and then takes the mailbox's lock, so one of the two sees the other. */
	if (!worker.is_listening && !atomic_exchange(&worker.is_wanted, true) && service_is_open())
		service_request();
}

static void worker_sample(const struct request *request)
{
	const size_t size = request->span.size;
	struct residency residency;
	const size_t gaps =
		residency_read(request->span, &residency) ? size : size - residency.written;

	relaxed_store(&request->sample->answer,
		      (unsigned int)(gaps * PAGER_SAMPLE_WHOLE / size) + 1);
}

/* Returns whether there were any. */
static bool worker_take_requests(void)
{
	struct request request;
	bool found = false;

	for (; mailbox_take(&worker_mailbox, &request); found = true) {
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
			worker_sample(&request);
			break;
		case REQUEST_RECYCLE:
			recycler_serve(crews_mover());
			break;
		}
	}
	return found;
}

static int worker_set_up(enum fallow_pager_mode mode)
{
	/* In the host's table a descriptor could be closed, or its number reused. */
	return role_current == ROLE_SERVICE ? crews_start(mode) : -ENOSYS;
}

static void worker_publish(struct mode_choice choice)
{
	worker.reason = choice.reason;
	worker.mode = choice.mode;
	pager_publish();
}

static void worker_begin(void)
{
	const bool huge_pages = mode_has_huge_pages();

	load_find_memory_limit();
	crews_init(huge_pages);
	watch_init(huge_pages);
	worker_publish(mode_choose(worker_set_up));
}

/* A fault handler's descriptor could not be had again after a setuid(). */
static bool worker_is_resident(void)
{
	return worker.mode == FALLOW_PAGER_FAULTS;
}

static bool worker_may_retire(void)
{
	worker.is_listening = false;
	worker.is_listening = worker_take_requests();
	return !worker.is_listening;
}

static void worker_run(struct service_thread *thread)
{
	uint64_t retire_at = clock_now() + LINGER;

	(void)thread;
	worker_begin();
	for (;;) {
		uint64_t deadline;
		bool was_asked;

		mailbox_listen(&worker_mailbox);
		if (relaxed_load(&worker.is_stopping))
			break;
		was_asked = worker_take_requests();
		deadline = watch_step();
		if (was_asked || deadline != NEVER)
			retire_at = clock_now() + LINGER;
		if (crews_step())
			continue;
		if (deadline == NEVER && !worker_is_resident())
			deadline = retire_at;
		if (deadline != retire_at || clock_now() < retire_at)
			mailbox_sleep(&worker_mailbox, deadline, crews_nap_end());
		else if (worker_may_retire())
			break;
	}
	crews_stop();
}

static struct service_thread worker_thread = { .name = "fallow-pager", .run = worker_run };

static bool worker_is_needed(void)
{
	return service_is_open() && (worker.is_wanted || !worker.reason || worker_is_resident());
}

bool worker_is_listening(void)
{
	return worker.is_listening;
}

enum service_need worker_need(void)
{
	if (service_is_open() && worker_is_resident())
		return SERVICE_RESIDENT;
	return worker_thread.is_started || worker_is_needed() ? SERVICE_BUSY : SERVICE_IDLE;
}

uint64_t worker_tend(void)
{
	if (service_thread_has_finished(&worker_thread))
		service_thread_join(&worker_thread);
	if (worker_thread.is_started || !worker_is_needed())
		return NEVER;
	if (worker.failed_at && clock_now() - worker.failed_at < RETRY_AFTER)
		return worker.failed_at + RETRY_AFTER;
	worker.is_stopping = false;
	worker.is_listening = true;
	worker.is_wanted = false;
	worker.failed_at = service_thread_start(&worker_thread) ? clock_roughly_now() : 0;
	if (worker.failed_at) {
		worker.is_listening = false;
		worker_publish((struct mode_choice){ FALLOW_PAGER_OFF, SERVICE_NO_THREAD });
	}
	return NEVER;
}

void worker_stop(void)
{
	struct request request;

	worker.is_stopping = true;
	mailbox_ring(&worker_mailbox);
	service_thread_join(&worker_thread);
	worker.is_listening = false;
	worker.is_wanted = false;
	worker.failed_at = 0;
	/* They are hints, and may be stale by the time that there is another thread. */
	while (mailbox_take(&worker_mailbox, &request))
		continue;
	load_forget_verdicts();
}

struct mode_choice worker_mode(void)
{
	const enum fallow_pager_mode mode = worker.mode;
	const char *reason = worker.reason;

	if (mode == FALLOW_PAGER_FAULTS && handler_has_given_up(crews_handler()))
		return (struct mode_choice){ FALLOW_PAGER_THREAD, "userfaultfd stopped working" };
	return (struct mode_choice){ mode, reason ? reason : STARTING };
}

bool worker_has_failed(void)
{
	const uint64_t time = relaxed_load(&worker.failed_at);

	return time && clock_roughly_now() - time < RETRY_AFTER;
}

void worker_reset_in_child(void)
{
	worker = (typeof(worker)){ 0 };
	worker_thread.is_started = false;
	mailbox_reset_in_child(&worker_mailbox);
	crews_reset_in_child();
	recycler_reset_in_child();
	load_forget_verdicts();
}
