/* SPDX-License-Identifier: MIT */
/* Where Fallow's preload libraries are, and how a library gets into LD_PRELOAD. */
#ifndef FALLOWCTL_PRELOAD_H
#define FALLOWCTL_PRELOAD_H

enum preload {
	PRELOAD_MALLOC,
	PRELOAD_GC,
};

/* Returns the absolute path at which the library should be, for the caller to free. */
char *preload_locate(enum preload which);

/*
 * Returns NULL if @library can be preloaded as far as its name tells, or else a static phrase
 * saying why not. A name without a slash is left for the loader to find.
 */
const char *preload_obstacle(const char *library);

/* Puts @library, which must have no obstacle, ahead of whatever this environment preloads. */
void preload_add(const char *library);

#endif
