/* SPDX-License-Identifier: MIT */
/* Follows the growth of each process, since that is what leads to an out-of-memory kill. */
#include "tools/fallowctl/profile/interim.h"

#include <stdlib.h>

#include "base/kernel/clock.h"
#include "tools/fallowctl/cli/text.h"

/* A profile is behind once the peak has grown by an eighth and by this much, or when it is this old. */
#define GROWTH_MIN ((int64_t)MIB)
#define AGE_MAX (60 * SECOND)
#define FIRST_AGE_MAX SECOND

/* Saving takes this much, and then a fiftieth of a processor. */
#define ALLOWANCE (500 * MILLISECOND)
#define TIME_TO_WORK 50

static bool interim_group_dies_whole(void)
{
	char line[PATH_MAX], value[PATH_MAX],
		*group = text_find_line("/proc/self/cgroup", "0::", line);
	bool dies_whole = false;

	for (char *end = group ? strchr(group, '\n') : NULL; end && !dies_whole;
	     end = strrchr(group, '/')) {
		char *path;

		*end = '\0';
		path = text_format("/sys/fs/cgroup%s/memory.oom.group", group);
		dies_whole = text_find_line(path, "1", value);
		free(path);
	}
	return dies_whole;
}

/* The end of a namespace's first process kills all the others. */
bool interim_is_needed(void)
{
	return post_is_in_container(post_pid_namespace()) || interim_group_dies_whole();
}

/* The peak falls when the process runs another program. */
static int64_t interim_growth(const struct subject *subject)
{
	return llabs(subject_peak(subject) - subject->saved_peak);
}

/* The command gets a file even with no samples, lest an earlier run's be taken for its own. */
static bool interim_is_due(const struct subject *subject, uint64_t now)
{
	const bool is_old = subject->saved_at ? now - subject->saved_at > AGE_MAX :
						now - subject->found_at > FIRST_AGE_MAX;

	return interim_growth(subject) >= GROWTH_MIN + subject->saved_peak / 8 ||
	       (is_old && (subject_peak(subject) || subject->pid == subject->roster->command));
}

void interim_save(struct interim *interim, const struct roster *roster)
{
	const uint64_t now = clock_now(), used = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct subject *furthest = NULL;

	if (interim->spent > ALLOWANCE + (now - interim->began_at) / TIME_TO_WORK)
		return;
	roster_for_each(subject, roster) {
		if (interim_is_due(subject, now) &&
		    (!furthest || interim_growth(subject) > interim_growth(furthest)))
			furthest = subject;
	}
	if (furthest)
		subject_save_latest(furthest, true);
	interim->spent += clock_read(CLOCK_THREAD_CPUTIME_ID) - used;
}
