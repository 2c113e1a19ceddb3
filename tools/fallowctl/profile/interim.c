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

static bool interim_file_has_line(const char *path, const char *start, char line[PATH_MAX])
{
	FILE *file = fopen(path, "re");
	bool is_found = false;

	while (file && !is_found && fgets(line, PATH_MAX, file))
		is_found = text_starts_with(line, start);
	if (file)
		fclose(file);
	return is_found;
}

static bool interim_group_dies_whole(void)
{
	char group[PATH_MAX], value[PATH_MAX];
	bool dies_whole = false;

	if (!interim_file_has_line("/proc/self/cgroup", "0::", group))
		return false;
	for (char *end = strchr(group, '\n'); end && !dies_whole; end = strrchr(group, '/')) {
		char *path;

		*end = '\0';
		path = text_format("/sys/fs/cgroup%s/memory.oom.group", group + strlen("0::"));
		dies_whole = interim_file_has_line(path, "1", value);
		free(path);
	}
	return dies_whole;
}

/* The end of a namespace's first process kills all the others. */
bool interim_is_needed(void)
{
	const ino_t namespace = post_pid_namespace();

	return (namespace && namespace != FIRST_PID_NAMESPACE) || interim_group_dies_whole();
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
