/* SPDX-License-Identifier: MIT */
/* Finds the preload libraries and edits the loader's variables. */
#include "tools/fallowctl/launch/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"

#define LIBRARY "libfallow.so.0"
/* glibc's loader expands the variable, and musl's does not. tools/scripts/libc-links.sh has more. */
#define ANY_LIBC_FOLDER "fallow/$PLATFORM/"

void environment_set(const char *name, const char *value)
{
	if (setenv(name, value, true))
		command_fail(EXIT_FAILURE, "cannot set %s: %m", name);
}

static const char *const preload_names[] = {
	[PRELOAD_MALLOC] = "libfallow-malloc.so",
	[PRELOAD_GC] = "libfallow-gc.so",
	[PRELOAD_MUSL] = "libfallow-malloc-musl.so",
};

/* Not by a function's address, which may lie in a preload that was copied elsewhere. */
static char *environment_beside_library(const char *folder, const char *name)
{
	void *handle = dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
	const struct link_map *loaded;
	char *library, *path;

	if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &loaded))
		command_fail(COMMAND_CANNOT_PRELOAD, "cannot tell where libfallow.so is");
	library = realpath(loaded->l_name, NULL);
	if (!library)
		command_fail(COMMAND_CANNOT_PRELOAD, "cannot resolve %s: %m", loaded->l_name);
	dlclose(handle);
	path = text_format("%.*s%s%s", (int)(basename(library) - library), library, folder, name);
	free(library);
	return path;
}

char *environment_locate_preload(enum preload which)
{
	return environment_beside_library("", preload_names[which]);
}

/* glibc's loader is asked whether the links lead it to the library that it has already. */
char *environment_locate_for_any_libc(enum preload which)
{
	char *library = environment_beside_library(ANY_LIBC_FOLDER, LIBRARY);
	void *loaded = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);

	free(library);
	if (!loaded)
		return NULL;
	dlclose(loaded);
	return environment_beside_library(ANY_LIBC_FOLDER, preload_names[which]);
}

/* LD_PRELOAD is split at spaces and colons, LD_LIBRARY_PATH at colons and semicolons. */
const char *environment_preload_obstacle(const char *library)
{
	if (strchr(library, '/') && access(library, R_OK))
		return strerror(errno);
	if (strchr(library, ':'))
		return "LD_PRELOAD cannot hold a path with a colon";
	if (strchr(basename(library), ' '))
		return "LD_PRELOAD cannot hold a file name with a space";
	if (strchr(library, ' ') && strchr(library, ';'))
		return "the loader cannot take a path with both a space and a semicolon";
	return NULL;
}

/* An entry that is there already moves to the front. */
static void environment_prepend(const char *variable, const char *entry)
{
	const char *old = getenv(variable);
	char *list = old && *old ? text_format("%s:%s:", entry, old) : text_format("%s:", entry);
	char *inner = text_format(":%s:", entry), *again = strstr(list, inner);

	if (again)
		memmove(again, again + strlen(inner) - 1, strlen(again) - strlen(inner) + 2);
	list[strlen(list) - 1] = '\0';
	environment_set(variable, list);
	free(inner);
	free(list);
}

void environment_add_preload(const char *library)
{
	const char *name = basename(library);
	char *directory;

	if (!strchr(library, ' ')) {
		environment_prepend("LD_PRELOAD", library);
		return;
	}
	directory = text_format("%.*s", (int)(name - library) - 1, library);
	environment_prepend("LD_LIBRARY_PATH", directory);
	environment_prepend("LD_PRELOAD", name);
	free(directory);
}

void environment_remove_preloads(const char *prefix)
{
	char *old = text_format("%s", getenv("LD_PRELOAD") ?: "");
	char *kept = text_format("%s", old), *end = kept, *rest;

	for (char *entry = strtok_r(old, ": ", &rest); entry; entry = strtok_r(NULL, ": ", &rest)) {
		if (!text_starts_with(basename(entry), prefix))
			end = stpcpy(end == kept ? end : stpcpy(end, ":"), entry);
	}
	if (end == kept)
		unsetenv("LD_PRELOAD");
	else
		environment_set("LD_PRELOAD", kept);
	free(kept);
	free(old);
}
