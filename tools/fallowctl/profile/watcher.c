/* SPDX-License-Identifier: MIT */
/* Learns of a death from a pidfd, and from inotify whether the process wrote its own file first. */
#include "tools/fallowctl/profile/watcher.h"

#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files/filename.h"
#include "base/kernel/clock.h"
#include "dump/write.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/inspect/family.h"
#include "tools/fallowctl/inspect/task.h"
#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/profile/post.h"

/* Copies are taken this often, unless that would take more than a fiftieth of a processor. */
#define PAUSE_MIN (100 * MILLISECOND)
#define PAUSE_TO_WORK 50

/* But the pauses double from this at first, for a command that has no mirror and dies as it starts. */
#define PAUSE_FIRST MILLISECOND

#define POST_FD (STDERR_FILENO + 1)

struct subject {
	struct subject *next;
	struct watcher *watcher;
	pid_t pid;
	int pidfd;
	int mirror; /* or negative */
	char path[PATH_MAX];
	int directory;	      /* inotify's watch on the path's; or negative */
	int own_writes;	      /* files that have appeared at the path, less those saved from here */
	struct profile *copy; /* not yet saved; or NULL */
};

struct watcher {
	const struct profile_plan *plan;
	struct filename output;
	pid_t command;
	int inotify;
	struct post post;
	struct subject *subjects;
	size_t count;
	struct subject *dead; /* whose copies are yet to be saved */
	bool is_early;	      /* the pauses between copies were still growing at the last */
};

#define watcher_for_each(subject, watcher) \
	for (struct subject *subject = (watcher)->subjects; subject; (subject) = (subject)->next)

static int watcher_open_pidfd(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

static void watcher_read_events(const struct watcher *watcher)
{
	_Alignas(struct inotify_event) char bytes[4 * KIB];
	const struct inotify_event *event;

	for (ssize_t size; (size = read(watcher->inotify, bytes, sizeof(bytes))) > 0;) {
		for (const char *at = bytes; at < bytes + size; at += sizeof(*event) + event->len) {
			event = (const struct inotify_event *)(const void *)at;
			watcher_for_each(subject, watcher) subject->own_writes +=
				event->wd == subject->directory && event->len &&
				strcmp(event->name, strrchr(subject->path, '/') + 1) == 0;
		}
	}
}

static bool subject_has_not_written(void *data)
{
	const struct subject *subject = data;

	watcher_read_events(subject->watcher);
	return subject->own_writes <= 0;
}

static void subject_save(struct subject *subject)
{
	const struct profile_destination to = { subject->path, subject->watcher->plan->format,
						subject_has_not_written, subject };
	struct fallow_error error;

	if (subject->copy && subject_has_not_written(subject)) {
		const int result = fallow_profile_copy_save(subject->copy, &to, &error);

		subject->own_writes -= !result;
		if (result && result != -ECANCELED)
			warnx("%s", error.message);
	}
	fallow_profile_copy_free(subject->copy);
	subject->copy = NULL;
}

/* For one that has called exec. */
static void subject_forget(struct subject *subject)
{
	fallow_profile_copy_free(subject->copy);
	subject->copy = NULL;
	close(subject->mirror);
	subject->mirror = -1;
}

/* A process that is dying keeps its last copy. One that has left this profile loses it. */
static void subject_copy(struct subject *subject)
{
	struct profile *copy;
	const int result =
		fallow_profile_copy_take(&copy, subject->pid, (struct window){ 0 }, NULL);

	if (result && result != -ENOEXEC && result != -ENODATA)
		return;
	fallow_profile_copy_free(subject->copy);
	subject->copy = copy;
	if (!copy || copy->profile_store.owner != subject->watcher->command ||
	    subject->directory < 0)
		subject_forget(subject);
}

static void subject_watch_path(struct subject *subject)
{
	const struct watcher *watcher = subject->watcher;
	char name[PATH_MAX];

	subject->directory = -1;
	if (fallow_filename_expand_for(
		    subject->pid, &watcher->output,
		    subject->pid == watcher->command ? FILENAME_OWNED : FILENAME_BORROWED, name))
		return;
	if (!realpath(name, subject->path))
		memcpy(subject->path, name, sizeof(name));
	memcpy(name, subject->path, sizeof(name));
	subject->directory = inotify_add_watch(watcher->inotify, dirname(name), IN_MOVED_TO);
}

static struct subject *watcher_add(struct watcher *watcher, pid_t pid, int pidfd)
{
	struct subject *subject = command_require_memory(malloc(sizeof(*subject)));

	*subject = (struct subject){ .next = watcher->subjects,
				     .watcher = watcher,
				     .pid = pid,
				     .pidfd = pidfd,
				     .mirror = -1 };
	subject_watch_path(subject);
	watcher->subjects = subject;
	watcher->count++;
	return subject;
}

static void watcher_collect_mirrors(struct watcher *watcher)
{
	for (struct parcel parcel; post_receive(&watcher->post, &parcel);) {
		struct subject *subject = watcher->subjects;

		while (subject && subject->pid != parcel.pid)
			subject = subject->next;
		if (subject)
			close(parcel.fds.process);
		else
			subject = watcher_add(watcher, parcel.pid, parcel.fds.process);
		subject_forget(subject);
		subject->mirror = parcel.fds.file;
	}
}

static void watcher_find_subjects(struct watcher *watcher)
{
	struct pids known = { 0 }, family = { 0 }, self = { 0 };

	watcher_for_each(subject, watcher)
	{
		pids_add(&known, subject->pid);
		pids_add(&family, subject->pid);
	}
	pids_add(&self, getpid());
	family_add_descendants(&family, &self);
	for (size_t i = 0; i < family.count; i++) {
		const int pidfd =
			pids_has(&known, family.all[i]) ? -1 : watcher_open_pidfd(family.all[i]);

		if (pidfd >= 0)
			watcher_add(watcher, family.all[i], pidfd);
	}
	pids_free(&known);
	pids_free(&family);
	pids_free(&self);
}

/* Saving is slow, so this only settles what there is to save, and frees the descriptors. */
static void watcher_note_death(struct watcher *watcher, struct subject **link)
{
	struct subject *subject = *link;
	const enum task_end end = task_find_end(subject->pid, subject->pidfd);

	watcher_read_events(watcher);
	/* An early copy is often of a wrapper that has since called exec, so it needs a reason to be kept. */
	if (subject->mirror >= 0 && subject->directory >= 0 && end != TASK_EXITED)
		fallow_profile_copy_catch_up(&subject->copy, subject->pid, subject->mirror);
	else if (watcher->is_early && end != TASK_KILLED)
		subject_forget(subject);
	close(subject->mirror);
	close(subject->pidfd);
	*link = subject->next;
	watcher->count--;
	subject->next = watcher->dead;
	watcher->dead = subject;
}

/* Saves one copy at most. Whoever reads the command's messages must not have to wait for a daemon that it leaves behind. */
static void watcher_bury(struct watcher *watcher)
{
	for (bool has_saved = false; watcher->dead && !has_saved;) {
		struct subject *subject = watcher->dead;

		watcher->dead = subject->next;
		has_saved = subject->copy;
		subject_save(subject);
		if (subject->pid == watcher->command)
			child_discard(STDERR_FILENO);
		free(subject);
	}
}

/* Waits for a death or a mirror. One that was sent before a death is collected first. */
static void watcher_await_news(struct watcher *watcher, uint64_t until)
{
	const size_t count = watcher->count;
	struct pollfd *news = command_require_memory(calloc(count + 1, sizeof(*news)));
	const struct timespec rest = clock_timespec(size_excess(until, clock_now()));
	struct subject **link = &watcher->subjects;
	size_t i = 0;

	watcher_for_each(subject, watcher) news[i++] =
		(struct pollfd){ .fd = subject->pidfd, .events = POLLIN };
	news[count] = (struct pollfd){ .fd = watcher->post.socket, .events = POLLIN };
	ppoll(news, count + 1, &rest, NULL);
	watcher_collect_mirrors(watcher);
	for (i = count; i < watcher->count; i++)
		link = &(*link)->next;
	for (i = 0; *link;) {
		if (news[i++].revents)
			watcher_note_death(watcher, link);
		else
			link = &(*link)->next;
	}
	free(news);
}

static uint64_t watcher_next_pause(uint64_t last, uint64_t work)
{
	return last < PAUSE_MIN ? size_min(2 * last, PAUSE_MIN) :
				  size_max(PAUSE_MIN, PAUSE_TO_WORK * work);
}

static void watcher_run(struct watcher *watcher)
{
	const uint64_t period = watcher->plan->period;
	uint64_t pause = PAUSE_FIRST, next_copy = clock_now() + pause,
		 next_save = period ? clock_now() + period : NEVER;

	while (watcher->subjects || watcher->dead) {
		const uint64_t used = clock_read(CLOCK_PROCESS_CPUTIME_ID);

		if (clock_now() >= clock_earlier(next_copy, next_save)) {
			watcher_read_events(watcher);
			watcher_find_subjects(watcher);
			watcher_for_each(subject, watcher) subject_copy(subject);
			watcher->is_early = pause < PAUSE_MIN;
			pause = watcher_next_pause(pause,
						   clock_read(CLOCK_PROCESS_CPUTIME_ID) - used);
			next_copy = clock_now() + pause;
		}
		if (clock_now() >= next_save) {
			watcher_for_each(subject, watcher) subject_save(subject);
			next_save = clock_now() + period;
		}
		watcher_await_news(watcher,
				   watcher->dead ? 0 : clock_earlier(next_copy, next_save));
		watcher_bury(watcher);
		/* A daemon's parent may have exited before the daemon has run at all. */
		if (!watcher->subjects && !watcher->dead)
			watcher_await_news(watcher, clock_now() + PAUSE_MIN);
	}
}

/* It outlives the signals that end the command's group or service, and holds nothing of the command's. */
static _Noreturn void watcher_main(struct watcher watcher)
{
	static const int ignored[] = { SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM };
	const struct profile_plan *plan = watcher.plan;
	struct rlimit files;
	int pidfd;

	setsid();
	prctl(PR_SET_NAME, "fallow-profile");
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	watcher.post.socket = dup2(watcher.post.socket, POST_FD);
	child_discard(STDOUT_FILENO);
	child_discard(STDIN_FILENO);
	closefrom(POST_FD + (watcher.post.socket == POST_FD));
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	watcher.inotify = inotify_init1(IN_NONBLOCK);
	if (watcher.inotify < 0 || (plan->output[0] == '/' && chdir("/")))
		command_fail(EXIT_FAILURE,
			     "warning: a process that is killed will leave no profile: %m");
	watcher.output.text = text_format("%c%s", '\0', plan->output);
	/* The command may have gone already, and left its mirror. */
	if ((pidfd = watcher_open_pidfd(watcher.command)) >= 0)
		watcher_add(&watcher, watcher.command, pidfd);
	watcher_collect_mirrors(&watcher);
	watcher_run(&watcher);
	_exit(EXIT_SUCCESS);
}

/* Returns its id, or a negative number. It signals nothing as it ends, so wait() passes over it. */
static long watcher_clone(const struct watcher *start)
{
	const long watcher = syscall(SYS_clone, 0L, NULL, NULL, NULL, 0L);

	if (!watcher)
		watcher_main(*start);
	return watcher;
}

/* The same, by way of a child that ends at once, so that the command does not have it among its own. */
static long watcher_orphan(const struct watcher *start)
{
	long *shared =
		mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	if (shared == MAP_FAILED)
		return -1;
	*shared = -1;
	child = child_start();
	if (!child) {
		*shared = watcher_clone(start);
		_exit(EXIT_SUCCESS);
	}
	child_wait(child, NULL);
	return *shared;
}

void watcher_start(const struct profile_plan *plan)
{
	const struct watcher start = { .plan = plan, .command = getpid(), .post = post_open() };
	/* An orphan would come back to a namespace's first process, as an ordinary child. */
	const long watcher = (start.command == 1 ? watcher_clone : watcher_orphan)(&start);

	if (watcher < 0)
		warnx("warning: a process that is killed will leave no profile, since no watcher can be started");
	else
		prctl(PR_SET_PTRACER, watcher, 0L, 0L, 0L);
}
