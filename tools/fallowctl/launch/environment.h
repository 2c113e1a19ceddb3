/* SPDX-License-Identifier: MIT */
/* Edits the environment that the user's command will get, and finds Fallow's preloads for it. */
#ifndef FALLOWCTL_LAUNCH_ENVIRONMENT_H
#define FALLOWCTL_LAUNCH_ENVIRONMENT_H

enum preload {
	PRELOAD_MALLOC,
	PRELOAD_GC,
	PRELOAD_MUSL,
};

/* Exits if it cannot. */
void environment_set(const char *name, const char *value);

/* Returns the absolute path at which the library should be, for the caller to free. */
char *environment_locate_preload(enum preload which);

/*
 * Returns a path that leads glibc's loader to the preload, and musl's to its own build of it or to
 * nothing. The caller frees it. NULL if this installation has no links for that.
 */
char *environment_locate_for_any_libc(enum preload which);

/*
 * Returns NULL if @library can be preloaded as far as its name tells, or else a static phrase
 * saying why not. A name without a slash is left for the loader to find.
 */
const char *environment_preload_obstacle(const char *library);

/* Puts @library, which must have no obstacle, ahead of whatever this environment preloads. */
void environment_add_preload(const char *library);

/* Drops each library whose file name starts with @prefix from what this environment preloads. */
void environment_remove_preloads(const char *prefix);

#endif
