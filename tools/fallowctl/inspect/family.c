/* SPDX-License-Identifier: MIT */
/* Follows each process's parent, since not every kernel lists children; and walks cgroups. */
#include "tools/fallowctl/inspect/family.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/inspect/task.h"

#define CGROUP_ROOT "/sys/fs/cgroup/"

void family_add_descendants(struct pids *family, const struct pids *strangers)
{
	struct pids candidates = { 0 };
	struct task *tasks = NULL, task;
	size_t count = 0, known;

	pids_add_every_process(&candidates);
	for (size_t i = 0; i < candidates.count; i++) {
		if (!pids_has(strangers, candidates.all[i]) && task_read(&task, candidates.all[i]))
			*ARRAY_APPEND(tasks, count) = task;
	}
	/* Once ids have wrapped around, a child can come before its parent. */
	do {
		known = family->count;
		for (size_t i = 0; i < count; i++) {
			if (pids_has(family, tasks[i].parent))
				pids_add(family, tasks[i].pid);
		}
	} while (family->count > known);
	pids_free(&candidates);
	free(tasks);
}

/* The last three are for version 1 of cgroups. */
char *family_find_cgroup(const char *name)
{
	static const char *const prefixes[] = {
		"",
		CGROUP_ROOT,
		CGROUP_ROOT "system.slice/",
		CGROUP_ROOT "memory/",
		CGROUP_ROOT "systemd/",
		CGROUP_ROOT "systemd/system.slice/",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		char *path = text_format("%s%s/cgroup.procs", prefixes[i], name);

		if (!access(path, F_OK) || (!i && errno == EACCES)) {
			*strrchr(path, '/') = '\0';
			return path;
		}
		free(path);
	}
	command_fail(EXIT_FAILURE, "there is no cgroup %s, here or under " CGROUP_ROOT, name);
}

/* A group may be removed meanwhile, and a threaded one leaves its processes to its parent's list. */
static void family_excuse(const char *path)
{
	if (errno != ENOENT && errno != ENODEV && errno != EOPNOTSUPP)
		command_fail(EXIT_FAILURE, "cannot read %s: %m", path);
}

static void family_add_listed(struct pids *family, const char *directory)
{
	char *path = text_format("%s/cgroup.procs", directory), line[24];
	FILE *file = fopen(path, "re");

	while (file && fgets(line, sizeof(line), file)) {
		const pid_t pid = (pid_t)strtol(line, NULL, 10);

		/* One in another pid namespace shows as 0. */
		if (pid > 0)
			pids_add(family, pid);
	}
	if (!file || ferror(file))
		family_excuse(path);
	if (file)
		fclose(file);
	free(path);
}

/* Appends the directories within @paths[@index], and returns the array. */
static char **family_list_groups(char **paths, size_t *count, size_t index)
{
	DIR *directory = opendir(paths[index]);

	if (!directory) {
		family_excuse(paths[index]);
		return paths;
	}
	for (const struct dirent *entry; (entry = readdir(directory));) {
		char *path;

		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		path = text_format("%s/%s", paths[index], entry->d_name);
		*ARRAY_APPEND(paths, *count) = path;
	}
	closedir(directory);
	return paths;
}

void family_add_cgroup(struct pids *family, const char *directory)
{
	char **paths = NULL;
	size_t count = 0;

	*ARRAY_APPEND(paths, count) = text_format("%s", directory);
	for (size_t i = 0; i < count; i++) {
		family_add_listed(family, paths[i]);
		paths = family_list_groups(paths, &count, i);
		free(paths[i]);
	}
	free(paths);
}
