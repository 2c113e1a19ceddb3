/* SPDX-License-Identifier: MIT */
/* Keeps a sorted array, and fills it from directories in /proc. */
#include "tools/fallowctl/inspect/pids.h"

#include <dirent.h>

#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"

static int pids_compare(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

bool pids_has(const struct pids *pids, pid_t pid)
{
	return pids->count && bsearch(&pid, pids->all, pids->count, sizeof(pid), pids_compare);
}

/* The kernel lists ids in rising order, so few have to move. */
void pids_add(struct pids *pids, pid_t pid)
{
	pid_t *slot;

	if (pids_has(pids, pid))
		return;
	for (slot = ARRAY_APPEND(pids->all, pids->count); slot > pids->all && slot[-1] > pid;
	     slot--)
		*slot = slot[-1];
	*slot = pid;
}

void pids_free(struct pids *pids)
{
	free(pids->all);
	*pids = (struct pids){ 0 };
}

static void pids_add_directory(struct pids *pids, const char *path)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			pids_add(pids, pid);
	}
	closedir(directory);
}

void pids_add_every_process(struct pids *pids)
{
	pids_add_directory(pids, "/proc");
}

void pids_add_threads(struct pids *pids, pid_t process)
{
	char *path = text_format("/proc/%d/task", (int)process);

	pids_add_directory(pids, path);
	free(path);
}
