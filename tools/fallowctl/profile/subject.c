/* SPDX-License-Identifier: MIT */
/* Learns whether a process has written its own file from its mirror, and from inotify. */
#include "tools/fallowctl/profile/subject.h"

#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/inspect/task.h"
#include "tools/fallowctl/profile/porter.h"

void roster_read_events(const struct roster *roster)
{
	_Alignas(struct inotify_event) char bytes[4 * KIB];
	const struct inotify_event *event;

	for (ssize_t size; (size = read(roster->inotify, bytes, sizeof(bytes))) > 0;) {
		for (const char *at = bytes; at < bytes + size; at += sizeof(*event) + event->len) {
			event = (const struct inotify_event *)(const void *)at;
			roster_for_each(subject, roster)
				subject->own_writes +=
					event->wd == subject->directory &&
					(event->mask & IN_MOVED_TO) &&
					strcmp(event->name, strrchr(subject->path, '/') + 1) == 0;
		}
	}
}

static void subject_watch_path(struct subject *subject)
{
	const struct roster *roster = subject->roster;
	char name[PATH_MAX];

	if (fallow_filename_expand_for(
		    subject->pid, &roster->output,
		    subject->pid == roster->command ? FILENAME_OWNED : FILENAME_BORROWED, name))
		return;
	if (!realpath(name, subject->path))
		memcpy(subject->path, name, sizeof(name));
	memcpy(name, subject->path, sizeof(name));
	/* With no other event between them, the kernel would merge two arrivals of one name. */
	subject->directory = inotify_add_watch(roster->inotify, dirname(name), IN_MOVE);
}

struct subject *roster_add(struct roster *roster, pid_t pid)
{
	struct subject *subject = command_require_memory(malloc(sizeof(*subject)));

	*subject = (struct subject){
		.roster = roster, .pid = pid, .pidfd = -1, .directory = -1, .found_at = clock_now()
	};
	if (roster->plan->standard_output)
		memcpy(subject->path, "/dev/stdout", sizeof("/dev/stdout"));
	else
		subject_watch_path(subject);
	STAILQ_INSERT_HEAD(&roster->living, subject, link);
	return subject;
}

void subject_forget(struct subject *subject)
{
	fallow_profile_copy_free(subject->copy);
	subject->copy = NULL;
	porter_drop_view(subject->mirror);
	subject->mirror.head = NULL;
}

/* The mirrors of two programs in one process may arrive out of order. */
void subject_take_mirror(struct subject *subject, struct mirror_view mirror)
{
	if (subject->mirror.head && mirror.head->retirements &&
	    mirror.head->store.began_at < subject->mirror.head->store.began_at) {
		porter_drop_view(mirror);
		return;
	}
	subject_forget(subject);
	subject->mirror = mirror;
}

static void subject_spare_descriptors(const struct subject *subject, struct perf_maps *maps)
{
	for (size_t i = 0; i < PERF_MAPS_MAX; i++) {
		if (maps->files[i] && fileno(maps->files[i]) > subject->roster->descriptor_max) {
			fclose(maps->files[i]);
			maps->files[i] = NULL;
		}
	}
}

void subject_copy(struct subject *subject)
{
	const struct mirror *head = subject->mirror.head;
	struct profile *copy = NULL;
	const int result =
		subject->roster->can_inspect ?
			fallow_profile_copy_take(&copy, subject->pid, (struct window){ 0 }, NULL) :
			-ESRCH;

	if (result && result != -ENOEXEC && result != -ENODATA)
		return;
	if (!copy || (head && head->store.began_at != copy->profile_store.began_at))
		subject_forget(subject);
	fallow_profile_copy_free(subject->copy);
	subject->copy = copy;
	if (copy && copy->profile_store.owner == subject->roster->command)
		subject_spare_descriptors(subject, &copy->perf_maps);
	else
		subject_forget(subject);
}

bool subject_has_ended(const struct subject *subject)
{
	if (subject->pidfd >= 0)
		return poll(&(struct pollfd){ .fd = subject->pidfd, .events = POLLIN }, 1, 0) > 0;
	return (kill(subject->pid, 0) && errno == ESRCH) ||
	       (subject->roster->can_inspect && task_is_zombie(subject->pid));
}

int64_t subject_peak(const struct subject *subject)
{
	const int64_t mirrored = subject->mirror.head ? subject->mirror.head->store.peak_bytes : 0,
		      copied = subject->copy ? subject->copy->profile_store.peak_bytes : 0;

	return mirrored > copied ? mirrored : copied;
}

static bool subject_has_not_written(void *data)
{
	const struct subject *subject = data;

	roster_read_events(subject->roster);
	return subject->directory >= 0 && subject->own_writes <= 0 && !subject_has_retired(subject);
}

/* Uses up the copy. Returns whether it has put a file in place. */
static bool subject_save(struct subject *subject, bool is_hasty, bool (*is_wanted)(void *data))
{
	const struct profile_destination to = { subject->path, subject->roster->plan->format,
						is_hasty, is_wanted, subject };
	struct fallow_error error = { .message = "no memory for a profile" };
	int result = subject->mirror.head ? fallow_profile_copy_catch_up(
						    &subject->copy, subject->pid, subject->mirror) :
					    -ECANCELED;

	if (subject->copy)
		result = fallow_profile_copy_save(subject->copy, &to, &error);
	if (result && result != -ECANCELED && result != -EPIPE)
		warnx("%s", error.message);
	fallow_profile_copy_free(subject->copy);
	subject->copy = NULL;
	return !result;
}

/* The process may rename its own file into place between the last look and this one's renaming. */
void subject_save_latest(struct subject *subject, bool is_hasty)
{
	subject->saved_at = clock_now();
	subject->saved_peak = subject_peak(subject);
	if (!subject_has_not_written(subject))
		return;
	subject_copy(subject);
	if (subject_save(subject, is_hasty, subject_has_not_written)) {
		subject->own_writes--;
		roster_read_events(subject->roster);
		subject->has_raced |= subject->own_writes > 0;
	}
	subject_copy(subject);
}

void subject_bury(struct subject *subject, bool is_hasty)
{
	const bool is_owed = subject->own_writes <= 0 && !subject_has_retired(subject) &&
			     (subject->mirror.head || subject->directory >= 0);

	if (subject->path[0] && (is_owed || subject->has_raced))
		subject_save(subject, is_hasty, NULL);
	subject_forget(subject);
	free(subject);
}
