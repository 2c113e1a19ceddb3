/* SPDX-License-Identifier: MIT */
/* Finds what would keep a preloaded allocator out of a program, and chooses its preloads. */
#include "tools/fallowctl/launch/program.h"
#include "base/instance/instance.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/compiler.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/launch/elf.h"
#include "tools/fallowctl/launch/environment.h"
#include "tools/fallowctl/launch/libc.h"
#include "tools/fallowctl/launch/python.h"
#include "tools/fallowctl/launch/resolve.h"

static const struct allocator {
	const char *name;
	const char *library;
	/* What it calls malloc when built into a program beside the C library's. */
	const char *symbol;
} allocators[] = {
	{ "jemalloc", "libjemalloc", "je_malloc" },
	{ "tcmalloc", "libtcmalloc", "tc_malloc" },
	{ "mimalloc", "libmimalloc", "mi_malloc" },
};

/* The loader ignores the preload when exec raises this user's privileges. */
static const char *program_privilege_obstacle(const char *path)
{
	struct statvfs mount;
	struct stat status;

	if (stat(path, &status) || statvfs(path, &mount) || (mount.f_flag & ST_NOSUID))
		return NULL;
	if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
		return NULL;
	if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
		return "is setuid";
	if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid())
		return "is setgid";
	return NULL;
}

/* Notes are near the start of a file. */
static bool program_has_archive(const struct elf_file *elf)
{
	static const struct {
		ElfW(Nhdr) header;
		char name[8];
	} note = { { sizeof(INSTANCE_NOTE_NAME), 0, INSTANCE_NOTE_TYPE }, INSTANCE_NOTE_NAME };

	return memmem(elf->bytes, size_min(elf->size, 64 * KIB), &note, sizeof(note));
}

static const char *program_link_obstacle(const char *path, const struct elf_file *elf)
{
	/* A loader has no loader, but run as a command it honours LD_PRELOAD. */
	if (libc_is_loader(path) || program_has_archive(elf))
		return NULL;
	if (elf_is_static(elf))
		return "is statically linked";
	if (elf_find_symbol(elf, "malloc") == ELF_SYMBOL_DEFINED)
		return "defines its own malloc";
	return NULL;
}

static const char *program_find_allocator(const struct elf_file *elf)
{
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++) {
		if (elf_find_needed(elf, allocators[i].library) ||
		    elf_find_symbol(elf, allocators[i].symbol) == ELF_SYMBOL_DEFINED)
			return allocators[i].name;
	}
	return NULL;
}

static void program_read_elf(struct program *program)
{
	struct elf_file elf;

	if (elf_open(&elf, program->path))
		return;
	program->obstacle = program_link_obstacle(program->path, &elf);
	program->allocator = program_find_allocator(&elf);
	program->has_own_libgc =
		elf_find_symbol(&elf, "GC_malloc_kind_global") == ELF_SYMBOL_DEFINED;
	elf_close(&elf);
}

/* Finds every obstacle but the C library, which it returns. */
static enum libc program_examine(struct program *program, const struct resolution *resolution)
{
	const enum libc libc = libc_of(resolution->path);

	*program = (struct program){ 0 };
	memcpy(program->path, resolution->path, sizeof(program->path));
	if (libc != LIBC_OTHER_MACHINE)
		program_read_elf(program);
	if (!program->obstacle)
		program->obstacle = program_privilege_obstacle(program->path);
	if (!program->obstacle && resolution->preload_dropped)
		program->obstacle = "is started through env without this LD_PRELOAD";
	return libc;
}

int program_inspect(struct program *program, char *const *command)
{
	struct resolution resolution;
	const int error = resolve_command(&resolution, command);
	enum libc libc;

	*program = (struct program){ 0 };
	if (error)
		return error;
	libc = program_examine(program, &resolution);
	if (libc != LIBC_GLIBC)
		program->obstacle = libc_obstacle(libc);
	program->python = !program->obstacle && python_accepts_malloc(&resolution);
	return 0;
}

void program_set_python_malloc(void)
{
	if (!getenv("PYTHONMALLOC"))
		environment_set("PYTHONMALLOC", "malloc");
}

/*
 * Each C library dies of a preload that is built for the other. So where the program or its
 * children may be of both kinds, the preload goes by a path that suits both.
 */
static void program_preload(enum preload which, bool for_any_libc)
{
	char *library = environment_locate_preload(which);
	char *shared = for_any_libc ? environment_locate_for_any_libc(which) : NULL;
	const char *obstacle = environment_preload_obstacle(library);

	if (obstacle)
		command_fail(COMMAND_CANNOT_PRELOAD, "cannot preload %s: %s", library, obstacle);
	environment_remove_preloads(basename(library));
	environment_add_preload(shared ?: library);
	free(shared);
	free(library);
}

static bool program_has_preload(enum preload which)
{
	char *library = environment_locate_preload(which);
	const bool exists = !access(library, F_OK);

	free(library);
	return exists;
}

static bool program_can_serve_any_libc(void)
{
	char *shared = environment_locate_for_any_libc(PRELOAD_MALLOC);
	const bool can = shared;

	free(shared);
	return can;
}

/* @first is the C library of env, if the command goes through it. Returns an obstacle, or NULL. */
static const char *program_choose_preloads(enum libc libc, enum libc first, bool replaces_libgc)
{
	const bool has_musl = libc == LIBC_MUSL || first == LIBC_MUSL;
	const bool for_any_libc =
		(has_musl || libc_musl_is_installed()) && program_can_serve_any_libc();

	/* What an outer fallowctl has preloaded is for glibc. */
	if (libc != LIBC_GLIBC || first != LIBC_GLIBC)
		environment_remove_preloads("libfallow");
	if (!libc_is_supported(libc))
		return libc_obstacle(libc);
	if (first != libc && !(libc_is_supported(first) && for_any_libc))
		return "is started through an env that is built for another C library";

	if (libc == LIBC_GLIBC || for_any_libc) {
		if (replaces_libgc)
			program_preload(PRELOAD_GC, for_any_libc);
		program_preload(PRELOAD_MALLOC, for_any_libc);
	} else if (program_has_preload(PRELOAD_MUSL)) {
		program_preload(PRELOAD_MUSL, false);
	}
	if (libc == LIBC_MUSL && !program_has_preload(PRELOAD_MUSL))
		return "is built for musl, and libfallow-malloc-musl.so is not installed";
	return NULL;
}

static void program_warn(const struct program *program)
{
	if (program->obstacle)
		warnx("warning: %s %s, so it will not run on Fallow", program->path,
		      program->obstacle);
	else if (program->allocator)
		warnx("warning: %s links %s; Fallow serves malloc, but not calls to %s by "
		      "its own names",
		      program->path, program->allocator, program->allocator);
}

void program_run_on_fallow(char **command, bool replaces_libgc)
{
	struct resolution resolution;
	const int error = resolve_command(&resolution, command);
	struct program program;
	const char *obstacle;
	enum libc libc;

	if (error)
		command_cannot_execute(command[0], -error);
	libc = program_examine(&program, &resolution);
	obstacle = program_choose_preloads(libc, resolution.env[0] ? libc_of(resolution.env) : libc,
					   replaces_libgc);
	if (obstacle)
		program.obstacle = obstacle;
	program_warn(&program);
	if (replaces_libgc && (program.has_own_libgc || libc == LIBC_MUSL))
		warnx("warning: %s %s, so it will not run on Fallow's collector", program.path,
		      libc == LIBC_MUSL ? "is built for musl" : "has libgc built in");
	execvp(command[0], command);
	command_cannot_execute(command[0], errno);
}
