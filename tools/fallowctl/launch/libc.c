/* SPDX-License-Identifier: MIT */
/* Tells C libraries apart by the dynamic loader that a program names, and by what lies beside it. */
#include "tools/fallowctl/launch/libc.h"

#include <errno.h>
#include <glob.h>
#include <gnu/lib-names.h>
#include <stdlib.h>

#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/elf.h"
#include "tools/fallowctl/launch/environment.h"

#define MUSL_LOADER "ld-musl-"

const char *libc_obstacle(enum libc libc)
{
	static const char *const obstacles[] = {
		[LIBC_MUSL] = "is built for musl",
		[LIBC_OLD_GLIBC] = "brings a glibc that is older than Fallow needs",
		[LIBC_OTHER] = "is built for another C library",
		[LIBC_OTHER_MACHINE] = "is built for another architecture",
	};

	return obstacles[libc];
}

bool libc_is_loader(const char *path)
{
	const char *name = basename(path);

	return !strcmp(name, LD_SO) || !strcmp(name, "ld.so") ||
	       text_starts_with(name, MUSL_LOADER);
}

bool libc_musl_is_installed(void)
{
	glob_t loaders;
	const bool found = !glob("/lib/" MUSL_LOADER "*.so.1", GLOB_NOSORT, NULL, &loaders);

	globfree(&loaders);
	return found;
}

static bool libc_is_new_enough(const struct elf_file *glibc, enum preload which)
{
	char *path = environment_locate_preload(which);
	struct elf_file preload;
	bool is_enough = true;

	if (!elf_open(&preload, path)) {
		is_enough = elf_versions_are_met(&preload, LIBC_SO, glibc);
		elf_close(&preload);
	}
	free(path);
	return is_enough;
}

/* glibc's loader works only with the libc.so.6 of its own build, which is installed beside it. */
static int libc_open_beside(struct elf_file *glibc, const char *loader)
{
	char *real = realpath(loader, NULL), *path;
	int error;

	if (!real)
		return -errno;
	path = text_format("%.*s" LIBC_SO, (int)(basename(real) - real), real);
	error = elf_open(glibc, path);
	free(path);
	free(real);
	return error;
}

static enum libc libc_of_loader(const char *loader)
{
	struct elf_file glibc;
	bool is_enough;

	if (text_starts_with(basename(loader), MUSL_LOADER))
		return LIBC_MUSL;
	if (libc_open_beside(&glibc, loader))
		return libc_is_loader(loader) ? LIBC_GLIBC : LIBC_OTHER;
	is_enough = libc_is_new_enough(&glibc, PRELOAD_MALLOC) &&
		    libc_is_new_enough(&glibc, PRELOAD_GC);
	elf_close(&glibc);
	return is_enough ? LIBC_GLIBC : LIBC_OLD_GLIBC;
}

static enum libc libc_of_file(const char *path, const struct elf_file *elf)
{
	/* The linker's name for the header of this very program. */
	extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");
	const struct elf_file self = { .header = own_header };
	const char *loader;

	if (!elf_same_machine(elf, &self))
		return LIBC_OTHER_MACHINE;
	loader = libc_is_loader(path) ? path : elf_loader(elf);
	return loader ? libc_of_loader(loader) : LIBC_GLIBC;
}

enum libc libc_of(const char *path)
{
	struct elf_file elf;
	enum libc libc;

	if (elf_open(&elf, path))
		return LIBC_GLIBC;
	libc = libc_of_file(path, &elf);
	elf_close(&elf);
	return libc;
}
