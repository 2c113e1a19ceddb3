/* SPDX-License-Identifier: MIT */
/* A subject: one of a profiled command's processes, with what the watcher has of its profile. */
#ifndef FALLOWCTL_PROFILE_SUBJECT_H
#define FALLOWCTL_PROFILE_SUBJECT_H

#include <sys/queue.h>

#include "base/files/filename.h"
#include "dump/write.h"
#include "tools/fallowctl/profile/plan.h"

enum subject_life {
	SUBJECT_ALIVE,
	SUBJECT_ENDED, /* and its last mirror may still be in the post */
	SUBJECT_SETTLED,
};

struct subject {
	STAILQ_ENTRY(subject) link;
	struct roster *roster;
	pid_t pid;
	int pidfd; /* or negative */
	uint64_t found_at;
	enum subject_life life;
	struct mirror_view mirror;
	struct profile *copy; /* or NULL */

	char path[PATH_MAX]; /* or empty */
	int directory;	     /* inotify's watch on the path's; or negative */
	int own_writes;	     /* files that have appeared at the path, less those saved from here */
	bool has_raced;	     /* one of those may have replaced the process's own */

	/* As of the last save; or 0. */
	uint64_t saved_at;
	int64_t saved_peak;
};

STAILQ_HEAD(subjects, subject);

struct roster {
	const struct profile_plan *plan;
	struct filename output;
	pid_t command;
	bool can_inspect; /* false if /proc is that of another PID namespace */
	int inotify;
	int descriptor_max; /* none higher is kept for a subject, so that saving always has some */
	struct subjects living;
};

#define roster_for_each(subject, roster)                                         \
	for (struct subject *subject = STAILQ_FIRST(&(roster)->living); subject; \
	     (subject) = STAILQ_NEXT(subject, link))

static inline bool subject_has_retired(const struct subject *subject)
{
	return subject->mirror.head && subject->mirror.head->retirements;
}

/* Learns which subjects have written their own files. */
void roster_read_events(const struct roster *roster);

struct subject *roster_add(struct roster *roster, pid_t pid);

/* The subject owns @mirror from then on. */
void subject_take_mirror(struct subject *subject, struct mirror_view mirror);

/* Renews its copy. A process that is dying keeps the last, and one that has left this profile loses all. */
void subject_copy(struct subject *subject);

/* Asks the kernel. */
bool subject_has_ended(const struct subject *subject);

/* The most that it is known to have had live. */
int64_t subject_peak(const struct subject *subject);

/* Saves the profile of a living subject, as it is now. */
void subject_save_latest(struct subject *subject, bool is_hasty);

/* For one that has ended and left the roster. Saves its profile if it wrote none itself, and frees it. */
void subject_bury(struct subject *subject, bool is_hasty);

/* Drops its copy and its mirror. */
void subject_forget(struct subject *subject);

#endif
