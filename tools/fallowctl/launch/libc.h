/* SPDX-License-Identifier: MIT */
/* Which C library will load a program, and so which preload it can take. */
#ifndef FALLOWCTL_LAUNCH_LIBC_H
#define FALLOWCTL_LAUNCH_LIBC_H

#include <stdbool.h>

enum libc {
	LIBC_GLIBC,
	LIBC_MUSL,
	LIBC_OLD_GLIBC,
	LIBC_OTHER,
	LIBC_OTHER_MACHINE,
};

/* A static program counts as glibc's, for its children's sake. So does a file that cannot be read. */
enum libc libc_of(const char *path);

/* Whether Fallow has a preload for it. */
static inline bool libc_is_supported(enum libc libc)
{
	return libc == LIBC_GLIBC || libc == LIBC_MUSL;
}

/* Why it cannot load the preloads for glibc, as a phrase to follow a program's name; or NULL. */
const char *libc_obstacle(enum libc libc);

/* Whether @path has the name of glibc's or musl's dynamic loader. */
bool libc_is_loader(const char *path);

/* Whether this machine can start a program that is dynamically linked to musl. */
bool libc_musl_is_installed(void);

#endif
