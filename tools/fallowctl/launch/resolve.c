/* SPDX-License-Identifier: MIT */
/* Follows a command, as the kernel and env(1) will, to the executable that does the work. */
#include "tools/fallowctl/launch/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/fallowctl/cli/text.h"

/* Ends the search for a script that names itself as its interpreter. */
#define MAX_STEPS 8
/* The kernel reads no more of a #! line than this. */
#define SHEBANG_SIZE 256
#define DEFAULT_SEARCH "/bin:/usr/bin"

struct shebang {
	char line[SHEBANG_SIZE + 1];
	char *words[SHEBANG_SIZE / 2 + 1];
};

static int resolve_check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || faccessat(AT_FDCWD, path, X_OK, AT_EACCESS))
		return -EACCES;
	return 0;
}

/* Writes to @path only on success. */
static int resolve_search(char path[PATH_MAX], const char *name, const char *search)
{
	int error = -ENOENT;

	if (!*name)
		return -ENOENT;
	if (strchr(name, '/')) {
		error = resolve_check_executable(name);
		if (!error)
			snprintf(path, PATH_MAX, "%s", name);
		return error;
	}
	do {
		int length = (int)strcspn(search, ":");
		char *candidate = text_format("%.*s%s/%s", length, search, length ? "" : ".", name);
		int result = resolve_check_executable(candidate);

		if (!result)
			snprintf(path, PATH_MAX, "%s", candidate);
		if (!result || result == -EACCES)
			error = result;
		free(candidate);
		search += length;
	} while (error && *search++);
	return error;
}

/* Splits the line at every blank, as env -S does; no other interpreter's argument matters here. */
static bool resolve_read_shebang(struct shebang *shebang, const char *path)
{
	FILE *file = fopen(path, "re");
	size_t count = 0;
	char *rest;
	bool found;

	if (!file)
		return false;
	found = fgets(shebang->line, sizeof(shebang->line), file) &&
		text_starts_with(shebang->line, "#!");
	fclose(file);
	if (!found)
		return false;
	shebang->words[0] = strtok_r(shebang->line + 2, " \t\n", &rest);
	while (shebang->words[count])
		shebang->words[++count] = strtok_r(NULL, " \t\n", &rest);
	return count > 0;
}

static bool is_either(const char *word, const char *one, const char *other)
{
	return !strcmp(word, one) || !strcmp(word, other);
}

/* Returns the command in env's @words, or NULL if it has none or an unknown option hides it. */
static char *const *resolve_skip_env(struct resolution *resolution, char *const *words,
				     const char **search)
{
	for (words++; *words; words++) {
		const char *word = *words;

		if (is_either(word, "-i", "--ignore-environment") || !strcmp(word, "-")) {
			resolution->preload_dropped = true;
			*search = DEFAULT_SEARCH;
		} else if (is_either(word, "-u", "--unset") && words[1]) {
			resolution->preload_dropped |= !strcmp(*++words, "LD_PRELOAD");
		} else if (is_either(word, "-S", "--split-string") || !strcmp(word, "--")) {
			continue;
		} else if (word[0] == '-') {
			return NULL;
		} else if (text_starts_with(word, "LD_PRELOAD=")) {
			resolution->preload_dropped = true;
		} else if (text_starts_with(word, "PATH=")) {
			*search = word + strlen("PATH=");
		} else if (!strchr(word, '=')) {
			return words;
		}
	}
	return NULL;
}

static bool is_python_name(const char *name)
{
	if (!text_starts_with(name, "python"))
		return false;
	name += strlen("python");
	return !name[strspn(name, "0123456789.t")];
}

int resolve_command(struct resolution *resolution, char *const *command)
{
	struct shebang shebangs[MAX_STEPS];
	const char *search = getenv("PATH");
	char *path = resolution->path;
	int error;

	*resolution = (struct resolution){ 0 };
	if (!search)
		search = DEFAULT_SEARCH;
	error = resolve_search(path, command[0], search);
	if (error)
		return error;

	for (size_t step = 0; step < MAX_STEPS; step++) {
		if (resolve_read_shebang(&shebangs[step], path)) {
			if (is_python_name(basename(path)) && !resolution->python_wrapper[0])
				memcpy(resolution->python_wrapper, path, PATH_MAX);
			command = shebangs[step].words;
			if (resolve_search(path, command[0], "."))
				break;
		} else if (!strcmp(basename(path), "env")) {
			if (!resolution->env[0])
				memcpy(resolution->env, path, PATH_MAX);
			command = resolve_skip_env(resolution, command, &search);
			if (!command || resolve_search(path, command[0], search))
				break;
		} else {
			break;
		}
	}
	return 0;
}
