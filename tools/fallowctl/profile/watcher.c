/* SPDX-License-Identifier: MIT */
/* Finds the command's processes, learns of their deaths, and decides when to copy and when to save. */
#include "tools/fallowctl/profile/watcher.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/inspect/family.h"
#include "tools/fallowctl/inspect/task.h"
#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/profile/interim.h"
#include "tools/fallowctl/profile/porter.h"

/* Copies are taken this often, unless that would take more than a fiftieth of a processor. */
#define PAUSE_MIN (100 * MILLISECOND)
#define PAUSE_TO_WORK 50

/* But the pauses double from this at first, for a command that has no mirror and dies as it starts. */
#define PAUSE_FIRST MILLISECOND

/* With this many dead to bury, saving is hasty. With the second, nothing else is done meanwhile. */
#define DEAD_FOR_HASTE 64
#define DEAD_MAX 512

/* Those who wait for the profiles of the processes that have ended so far. */
struct barrier {
	bool is_raised;	 /* those processes are not all among the dead yet */
	size_t rest;	 /* how many of the dead they still wait for */
	int waiter;	 /* the command's connection as it exits, or negative */
	bool has_reader; /* the command has ended, and its output is still held open */
};

struct watcher {
	struct roster roster;
	struct watch *watch;
	struct porter porter;
	int events; /* an epoll of the subjects' pidfds, and the porter's bell */
	struct subjects dead;
	size_t dead_count;
	struct barrier barrier;
	bool is_early; /* the pauses between copies were still growing at the last */
};

static struct subject *watcher_add(struct watcher *watcher, pid_t pid)
{
	struct subject *subject = roster_add(&watcher->roster, pid);
	const int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0 && errno == ESRCH)
		subject->life = SUBJECT_ENDED;
	else if (pidfd <= watcher->roster.descriptor_max &&
		 !epoll_ctl(watcher->events, EPOLL_CTL_ADD, pidfd,
			    &(struct epoll_event){ EPOLLIN, { .ptr = subject } }))
		subject->pidfd = pidfd;
	else
		close(pidfd);
	return subject;
}

static void watcher_raise_barrier(struct watcher *watcher)
{
	watcher->barrier.is_raised = true;
	roster_for_each(subject, &watcher->roster) {
		if (subject->life == SUBJECT_ALIVE && subject_has_ended(subject))
			subject->life = SUBJECT_ENDED;
	}
}

/* Whoever reads the command's output must not have to wait for a daemon that it leaves behind. */
static void barrier_lift_if_passed(struct barrier *barrier)
{
	if (barrier->is_raised || barrier->rest)
		return;
	if (barrier->waiter >= 0)
		close(barrier->waiter);
	if (barrier->has_reader) {
		child_discard(STDOUT_FILENO);
		child_discard(STDERR_FILENO);
	}
	*barrier = (struct barrier){ .waiter = -1 };
}

/* Standard output is for the command's own profile alone. */
static void watcher_take_mirror(struct watcher *watcher, const struct parcel *parcel)
{
	struct subject *subject = STAILQ_FIRST(&watcher->roster.living);

	while (subject && subject->pid != parcel->pid)
		subject = STAILQ_NEXT(subject, link);
	if (!subject && !watcher->roster.plan->standard_output)
		subject = watcher_add(watcher, parcel->pid);
	if (subject)
		subject_take_mirror(subject, parcel->mirror);
	else
		porter_drop_view(parcel->mirror);
}

/* The command is exiting, and the end of its container may kill all the rest. */
static void watcher_save_survivors(struct watcher *watcher)
{
	size_t count = 0;

	roster_for_each(subject, &watcher->roster) {
		if (subject->life == SUBJECT_ALIVE && subject->pid != watcher->roster.command &&
		    !subject_has_ended(subject))
			subject_save_latest(subject, count++ >= DEAD_FOR_HASTE);
	}
}

/* Returns whether a new waiter has come. */
static bool watcher_collect_parcels(struct watcher *watcher)
{
	struct parcel *parcels;
	const size_t count = porter_collect(&watcher->porter, &parcels);
	bool has_waiter = false;

	for (size_t i = 0; i < count; i++) {
		if (parcels[i].mirror.head) {
			watcher_take_mirror(watcher, &parcels[i]);
			continue;
		}
		close(watcher->barrier.waiter);
		watcher->barrier.waiter = parcels[i].waiter;
		has_waiter = true;
	}
	free(parcels);
	if (has_waiter)
		watcher_save_survivors(watcher);
	return has_waiter;
}

/* Finds those that have no mirror. */
static void watcher_find_subjects(struct watcher *watcher)
{
	struct pids known = { 0 }, family = { 0 }, self = { 0 };

	if (watcher->roster.plan->standard_output || !watcher->roster.can_inspect)
		return;
	roster_for_each(subject, &watcher->roster) {
		pids_add(&known, subject->pid);
		pids_add(&family, subject->pid);
	}
	pids_add(&self, getpid());
	family_add_descendants(&family, &self);
	for (size_t i = 0; i < family.count; i++) {
		if (!pids_has(&known, family.all[i]))
			watcher_add(watcher, family.all[i]);
	}
	pids_free(&known);
	pids_free(&family);
	pids_free(&self);
}

static void watcher_copy_all(struct watcher *watcher)
{
	watcher_find_subjects(watcher);
	roster_for_each(subject, &watcher->roster) {
		if (subject->pidfd < 0 && subject_has_ended(subject))
			subject->life = SUBJECT_ENDED;
		else
			subject_copy(subject);
	}
}

/* A mirror would have said so if its process had left of its own accord, unless by a bare system call. */
static bool watcher_finds_killed(const struct subject *subject)
{
	const struct mirror *head = subject->mirror.head;

	if (subject_has_retired(subject))
		return false;
	switch (task_find_end(subject->pid, subject->pidfd)) {
	case TASK_FORGOTTEN:
		return head && !head->may_have_left;
	case TASK_KILLED:
		return true;
	default:
		return false;
	}
}

/*
 * Of those that exit without writing, only the long-lived get a profile. An early copy is often of a wrapper that has
 * since called exec, and nobody waits for a file after an exit.
 */
static void watcher_note_death(struct watcher *watcher, struct subject *subject)
{
	const bool is_young = subject->mirror.head ? clock_now() - subject->found_at < PAUSE_MIN :
						     watcher->is_early;

	if (!subject->has_raced && (is_young || !subject->copy) && !watcher_finds_killed(subject))
		subject_forget(subject);
	close(subject->pidfd);
	STAILQ_REMOVE(&watcher->roster.living, subject, subject, link);
	STAILQ_INSERT_TAIL(&watcher->dead, subject, link);
	watcher->dead_count++;
}

/* Waits for a death or a mirror. A process is taken for dead only once the post has been emptied after its end. */
static void watcher_await_news(struct watcher *watcher, uint64_t until)
{
	struct epoll_event news[64];
	uint64_t rest = watcher->barrier.is_raised ? 0 : size_excess(until, clock_now());
	bool must_raise;
	int count;

	roster_for_each(subject, &watcher->roster)
		rest = subject->life == SUBJECT_ALIVE ? rest : 0;
	count = epoll_wait(watcher->events, news, ARRAY_SIZE(news),
			   (int)size_min((rest + MILLISECOND - 1) / MILLISECOND, INT_MAX));
	for (int i = 0; i < count; i++) {
		if (news[i].data.ptr)
			((struct subject *)news[i].data.ptr)->life = SUBJECT_ENDED;
	}
	roster_for_each(subject, &watcher->roster)
		subject->life = subject->life == SUBJECT_ALIVE ? SUBJECT_ALIVE : SUBJECT_SETTLED;
	roster_read_events(&watcher->roster);
	must_raise = watcher_collect_parcels(watcher);
	for (struct subject *next, *subject = STAILQ_FIRST(&watcher->roster.living); subject;
	     subject = next) {
		next = STAILQ_NEXT(subject, link);
		if (subject->life != SUBJECT_SETTLED)
			continue;
		if (subject->pid == watcher->roster.command)
			must_raise = watcher->barrier.has_reader = true;
		watcher_note_death(watcher, subject);
	}
	if (watcher->barrier.is_raised)
		watcher->barrier.rest = watcher->dead_count;
	watcher->barrier.is_raised = false;
	if (must_raise)
		watcher_raise_barrier(watcher);
}

/* Most have nothing to save, and are done with in a moment. */
static void watcher_bury_some(struct watcher *watcher)
{
	const uint64_t until = clock_now() + 10 * MILLISECOND;

	barrier_lift_if_passed(&watcher->barrier);
	while (watcher->dead_count > (clock_now() < until ? 0 : DEAD_MAX)) {
		struct subject *subject = STAILQ_FIRST(&watcher->dead);

		STAILQ_REMOVE_HEAD(&watcher->dead, link);
		subject_bury(subject, watcher->dead_count-- > DEAD_FOR_HASTE &&
					      subject->pid != watcher->roster.command);
		watcher->barrier.rest = size_excess(watcher->barrier.rest, 1);
		barrier_lift_if_passed(&watcher->barrier);
	}
}

static uint64_t watcher_next_pause(uint64_t last, uint64_t work)
{
	return last < PAUSE_MIN ? size_min(2 * last, PAUSE_MIN) :
				  size_max(PAUSE_MIN, PAUSE_TO_WORK * work);
}

static bool watcher_has_work(const struct watcher *watcher)
{
	return !STAILQ_EMPTY(&watcher->roster.living) || watcher->dead_count ||
	       watcher->barrier.is_raised;
}

static void watcher_save_living(struct watcher *watcher, struct interim *interim)
{
	if (!watcher->roster.plan->period) {
		interim_save(interim, &watcher->roster);
		return;
	}
	watcher_find_subjects(watcher);
	roster_for_each(subject, &watcher->roster)
		subject_save_latest(subject, false);
}

static void watcher_run(struct watcher *watcher)
{
	const uint64_t period =
		watcher->roster.plan->period ?: (watcher->watch->needs_interims ? PAUSE_MIN : 0);
	struct interim interim = { .began_at = clock_now() };
	uint64_t pause = PAUSE_FIRST, next_copy = clock_now() + pause,
		 next_save = period ? clock_now() + period : NEVER;

	while (watcher_has_work(watcher)) {
		const uint64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);

		if (clock_now() >= next_copy) {
			watcher_copy_all(watcher);
			watcher->is_early = pause < PAUSE_MIN;
			pause = watcher_next_pause(pause,
						   clock_read(CLOCK_THREAD_CPUTIME_ID) - used);
			next_copy = clock_now() + pause;
		}
		if (clock_now() >= next_save) {
			watcher_save_living(watcher, &interim);
			next_save = clock_now() + period;
		}
		watcher_await_news(watcher,
				   watcher->dead_count ? 0 : clock_earlier(next_copy, next_save));
		watcher_bury_some(watcher);
		/* A daemon's parent may have exited before the daemon has run at all. */
		if (!watcher_has_work(watcher))
			watcher_await_news(watcher, clock_now() + PAUSE_MIN);
	}
}

static void watcher_prepare(struct watcher *watcher)
{
	struct roster *roster = &watcher->roster;
	struct rlimit files = { 0 };
	char self[16] = "";

	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	roster->descriptor_max = (int)size_min(files.rlim_max / 2, INT_MAX);
	roster->output.text = text_format("%c%s", '\0', roster->plan->output);
	roster->can_inspect = readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
			      strtol(self, NULL, 10) == getpid();
	roster->inotify = inotify_init1(IN_NONBLOCK);
	if (roster->inotify < 0)
		warn("warning: no profile will be saved until its process ends, since inotify is refused");
	STAILQ_INIT(&roster->living);
	STAILQ_INIT(&watcher->dead);
	watcher->events = epoll_create1(0);
	if (!porter_prepare(&watcher->porter, &watcher->watch->post) ||
	    !porter_start(&watcher->porter))
		post_close(&watcher->watch->post);
	epoll_ctl(watcher->events, EPOLL_CTL_ADD, watcher->porter.bell,
		  &(struct epoll_event){ .events = EPOLLIN });
}

void watcher_main(struct watch *watch)
{
	/* The porter uses it until the process ends. */
	static struct watcher watcher;

	watcher = (struct watcher){ .roster = { .plan = watch->plan, .command = watch->command },
				    .watch = watch,
				    .barrier.waiter = -1 };
	watcher_prepare(&watcher);
	if (watcher.events < 0 || (watch->plan->output[0] == '/' && chdir("/"))) {
		warn("warning: a process that is killed will leave no profile");
		return;
	}
	/* The command may have gone already, and left its mirror. */
	watcher_add(&watcher, watch->command);
	watcher_run(&watcher);
}
