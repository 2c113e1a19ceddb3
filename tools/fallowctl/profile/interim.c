/* SPDX-License-Identifier: MIT */
/* Follows the growth of each process, since that is what leads to an out-of-memory kill. */
#include "tools/fallowctl/profile/interim.h"

#include <stdlib.h>

#include "base/kernel/clock.h"
#include "tools/fallowctl/cli/text.h"

/* A profile is behind once the peak has grown by an eighth and by this much, or when it is this old. */
#define GROWTH_MIN ((int64_t)MIB)
#define AGE_MAX (60 * SECOND)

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

void interim_save(struct interim *interim, const struct roster *roster)
{
	const uint64_t now = clock_now(), used = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct subject *furthest = NULL;
	int64_t most = -1;

	if (interim->spent > ALLOWANCE + (now - interim->began_at) / TIME_TO_WORK)
		return;
	roster_for_each(subject, roster) {
		const int64_t peak = subject_peak(subject), growth = peak - subject->saved_peak;

		if (llabs(growth) > most &&
		    (llabs(growth) >= GROWTH_MIN + subject->saved_peak / 8 ||
		     (peak && now - subject->saved_at > AGE_MAX))) {
			furthest = subject;
			most = llabs(growth);
		}
	}
	if (furthest)
		subject_save_latest(furthest, true);
	interim->spent += clock_read(CLOCK_THREAD_CPUTIME_ID) - used;
}
