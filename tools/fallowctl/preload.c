// SPDX-License-Identifier: MIT
/* Finds the preload libraries and edits the loader's variables. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include <fallow/version.h>

#include "command.h"
#include "preload.h"
#include "util.h"

/* It lies beside the libfallow that is loaded here, whose version string gives that one away. */
char *preload_locate(enum preload which)
{
	static const char *const names[] = {
		[PRELOAD_MALLOC] = "libfallow-malloc.so",
		[PRELOAD_GC] = "libfallow-gc.so",
	};
	char *library, *preload;
	Dl_info info;

	if (!dladdr(fallow_version(), &info))
		command_fail(COMMAND_CANNOT_PRELOAD, "cannot tell where libfallow.so is");
	library = realpath(info.dli_fname, NULL);
	if (!library)
		command_fail(COMMAND_CANNOT_PRELOAD, "cannot resolve %s: %m", info.dli_fname);
	preload = xformat("%.*s%s", (int)(basename(library) - library), library, names[which]);
	free(library);
	return preload;
}

/* LD_PRELOAD is split at spaces and colons, LD_LIBRARY_PATH at colons and semicolons. */
const char *preload_obstacle(const char *library)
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
static void preload_prepend(const char *variable, const char *entry)
{
	const char *old = getenv(variable);
	char *list = old && *old ? xformat("%s:%s:", entry, old) : xformat("%s:", entry);
	char *inner = xformat(":%s:", entry), *again = strstr(list, inner);

	if (again)
		memmove(again, again + strlen(inner) - 1, strlen(again) - strlen(inner) + 2);
	list[strlen(list) - 1] = '\0';
	xsetenv(variable, list);
	free(inner);
	free(list);
}

void preload_add(const char *library)
{
	const char *name = basename(library);
	char *directory;

	if (!strchr(library, ' ')) {
		preload_prepend("LD_PRELOAD", library);
		return;
	}
	directory = xformat("%.*s", (int)(name - library) - 1, library);
	preload_prepend("LD_LIBRARY_PATH", directory);
	preload_prepend("LD_PRELOAD", name);
	free(directory);
}
