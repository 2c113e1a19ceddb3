/* SPDX-License-Identifier: MIT */
/* The markers are a client of the service. They run the host's callbacks, and so share its file descriptors. */
#include "gc/markers.h"

#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/lock.h"
#include "service/lifetime.h"
#include "service/thread.h"

#define MARKERS_DEFAULT_MAX 8
#define LINGER SECOND

/* This is in the pool and not in the job, so that the child of a fork can reset it. */
struct gc_job_slot {
	struct gc_job *job; /* while helpers may join */
	size_t wanted;	    /* 0 while the slot is free */
	size_t joined;
	size_t finished;
	_Atomic unsigned int running; /* helpers that are in the job */
};

static struct lock markers_lock = LOCK_INITIALIZER(RANK_MARKER_POOL);

static struct {
	_Atomic unsigned int wake_ups;
	_Atomic size_t wanted; /* by all the jobs, less those that have finished */
	size_t alive;
	_Atomic bool are_dismissed;
	_Atomic size_t unjoined;
	struct gc_job_slot slots[GC_MARKERS_MAX];
} markers;

/* Each is started under the service's lock, and joined by the supervisor. */
static struct service_thread marker_threads[GC_MARKERS_MAX];

/*
 * Helps with one job that wants a helper, without the lock meanwhile. Returns false if there is none.
 * @volunteers is NULL for the pool's own threads, which take any job.
 */
static bool gc_markers_help(const struct gc_volunteers *volunteers)
{
	lock_assert_held(&markers_lock);
	for (struct gc_job_slot *slot = markers.slots; slot < markers.slots + GC_MARKERS_MAX;
	     slot++) {
		struct gc_job *job = slot->job;
		size_t index;

		if (!job || slot->joined >= slot->wanted ||
		    (volunteers && job->volunteers != volunteers))
			continue;
		index = ++slot->joined;
		slot->running++;
		lock_release(&markers_lock);
		job->run(job, index);
		lock_acquire(&markers_lock);
		slot->finished++;
		markers.wanted--;
		/* Pairs with the load in gc_markers_close(), after which the job is gone. */
		if (--slot->running == 0 && !slot->job)
			sys_futex_wake(&slot->running);
		return true;
	}
	return false;
}

bool gc_markers_are_dismissed(void)
{
	return relaxed_load(&markers.are_dismissed);
}

void gc_markers_volunteer(const struct gc_volunteers *volunteers)
{
	if (!markers.wanted)
		return;
	/* The collector waits for the job, so a fork from a signal's handler must not wait for the collector. */
	critical_section_begin();
	lock_acquire(&markers_lock);
	gc_markers_help(volunteers);
	lock_release(&markers_lock);
	critical_section_end();
}

static void gc_markers_serve(UNUSED struct service_thread *thread)
{
	uint64_t deadline = clock_now() + LINGER;

	lock_acquire(&markers_lock);
	while (!markers.are_dismissed) {
		const unsigned int wake_ups = markers.wake_ups;

		if (gc_markers_help(NULL)) {
			deadline = clock_now() + LINGER;
			continue;
		}
		if (clock_now() >= deadline)
			break;
		lock_release(&markers_lock);
		sys_futex_wait(&markers.wake_ups, wake_ups, deadline);
		lock_acquire(&markers_lock);
	}
	markers.alive--;
	lock_release(&markers_lock);
}

size_t gc_markers_available(size_t most, size_t useful)
{
	if (most)
		return size_min(size_min(most, useful), GC_MARKERS_MAX);
	if (useful == 1 || settings.pager == SETTINGS_PAGER_OFF || seccomp_has_tightened())
		return 1;
	/* Heaps that collect at the same time divide the CPUs. */
	return size_clamp(size_excess(proc_allowed_cpus(), markers.wanted), 1,
			  size_min(useful, MARKERS_DEFAULT_MAX));
}

/* Starts @missing threads, which count as alive already. */
static void gc_markers_start(size_t missing)
{
	if (!service_enter(SERVICE_TRY)) {
		for (size_t i = 0; missing && i < GC_MARKERS_MAX; i++) {
			if (marker_threads[i].is_started)
				continue;
			marker_threads[i].name = "fallow-marker";
			marker_threads[i].run = gc_markers_serve;
			if (service_thread_start(&marker_threads[i]))
				break;
			markers.unjoined++;
			missing--;
		}
		service_leave();
	}
	lock_acquire(&markers_lock);
	markers.alive -= missing;
	lock_release(&markers_lock);
}

bool gc_markers_open(struct gc_job *job, size_t helpers)
{
	const size_t volunteers = job->volunteers ? size_min(job->volunteers->count, helpers) : 0;
	struct gc_job_slot *slot = markers.slots;
	size_t missing;

	ASSERT(helpers && helpers < GC_MARKERS_MAX);
	fork_notice();
	lock_acquire(&markers_lock);
	while (slot->wanted && slot < markers.slots + GC_MARKERS_MAX - 1)
		slot++;
	if (slot->wanted) {
		lock_release(&markers_lock);
		return false;
	}
	job->slot = slot;
	slot->job = job;
	slot->wanted = helpers;
	slot->joined = slot->finished = 0;
	markers.wanted += helpers;
	missing = size_excess(size_min(markers.wanted, GC_MARKERS_MAX), markers.alive + volunteers);
	markers.alive += missing;
	markers.wake_ups++;
	lock_release(&markers_lock);
	if (volunteers)
		job->volunteers->calls++;
	for (size_t i = 0; i < volunteers; i++)
		sys_futex_wake(&job->volunteers->calls);
	if (volunteers < helpers)
		sys_futex_wake_all(&markers.wake_ups);
	if (missing)
		gc_markers_start(missing);
	return true;
}

void gc_markers_close(struct gc_job *job)
{
	struct gc_job_slot *slot = job->slot;

	lock_acquire(&markers_lock);
	slot->job = NULL;
	lock_release(&markers_lock);
	for (unsigned int running; (running = slot->running);)
		sys_futex_wait(&slot->running, running, NEVER);
	lock_acquire(&markers_lock);
	markers.wanted -= slot->wanted - slot->finished;
	slot->wanted = 0;
	lock_release(&markers_lock);
}

static enum service_need gc_markers_need(void)
{
	return markers.unjoined ? SERVICE_BUSY : SERVICE_IDLE;
}

static void gc_markers_join(bool wants_all)
{
	for (size_t i = 0; markers.unjoined && i < GC_MARKERS_MAX; i++) {
		struct service_thread *thread = &marker_threads[i];

		if (wants_all ? thread->is_started : service_thread_has_finished(thread)) {
			service_thread_join(thread);
			markers.unjoined--;
		}
	}
}

static uint64_t gc_markers_tend(void)
{
	gc_markers_join(false);
	return NEVER;
}

static void gc_markers_set_dismissed(bool are_dismissed)
{
	lock_acquire(&markers_lock);
	markers.are_dismissed = are_dismissed;
	markers.wake_ups += are_dismissed;
	lock_release(&markers_lock);
}

/* A marker that is in a job finishes it first. */
static void gc_markers_stop(void)
{
	if (!markers.unjoined)
		return;
	gc_markers_set_dismissed(true);
	sys_futex_wake_all(&markers.wake_ups);
	gc_markers_join(true);
	gc_markers_set_dismissed(false);
}

/* A collection that a signal has interrupted goes on, and will close its job. Untouched pages are only read. */
static void gc_markers_recover(UNUSED enum fork_kind kind)
{
	const bool is_interrupted = lock_is_mine(&markers_lock);

	lock_break(&markers_lock);
	markers.wanted = 0;
	for (size_t i = 0; i < GC_MARKERS_MAX; i++) {
		struct gc_job_slot *slot = &markers.slots[i];
		const bool is_long = slot->job && slot->job->recover;

		if (marker_threads[i].is_started)
			marker_threads[i].is_started = false;
		if (is_long)
			slot->job->recover(slot->job);
		if (slot->wanted)
			*slot = (struct gc_job_slot){ .wanted = is_interrupted && !is_long ?
									slot->wanted :
									0 };
		markers.wanted += slot->wanted;
	}
	markers.alive = 0;
	markers.unjoined = 0;
	markers.are_dismissed = false;
}

STARTUP_LAYER static void gc_markers_init(void)
{
	static const struct fork_hooks hooks = { .recover = gc_markers_recover };
	static const struct service_client client = { .need = gc_markers_need,
						      .tend = gc_markers_tend,
						      .stop = gc_markers_stop };

	fork_register(FORK_MARKERS, &hooks);
	service_register(SERVICE_MARKERS, &client);
}
