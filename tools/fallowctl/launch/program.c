/* SPDX-License-Identifier: MIT */
/*
 * Finds what would keep a preloaded allocator out of a program.
 *
 * CPython keeps small objects away from malloc unless PYTHONMALLOC says otherwise, and a
 * free-threaded build refuses to start if it does. So both kinds are recognised too.
 */
#include "tools/fallowctl/launch/program.h"

#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/compiler.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/launch/elf.h"
#include "tools/fallowctl/launch/environment.h"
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

static const char *program_link_obstacle(const char *path, const struct elf_file *elf,
					 const struct elf_file *self)
{
	const char *own_loader = elf_loader(self);
	const char *loader = elf_loader(elf);

	/* The loader has no loader, but run as a command it honours LD_PRELOAD. */
	if (own_loader && !strcmp(basename(path), basename(own_loader)))
		return NULL;
	if (elf_is_static(elf))
		return "is statically linked";
	if (loader && own_loader && strcmp(basename(loader), basename(own_loader)) != 0)
		return "is built for another C library";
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

static bool program_is_free_threaded(const struct elf_file *elf)
{
	const char *library = elf_find_needed(elf, "libpython");

	/* The ABI flags follow the version: libpython3.13t.so, or libpython3.13td.so. */
	if (library)
		return !fnmatch("libpython*[0-9]t*.so*", library, 0);
	/* Only free-threaded builds keep a separate count of other threads' references. */
	return elf_find_symbol(elf, "_Py_DecRefShared") != ELF_SYMBOL_ABSENT;
}

static bool program_is_python(const struct elf_file *elf)
{
	if (elf_find_symbol(elf, "Py_BytesMain") == ELF_SYMBOL_ABSENT &&
	    elf_find_symbol(elf, "Py_Main") == ELF_SYMBOL_ABSENT)
		return false;
	return !program_is_free_threaded(elf);
}

/* For a script that stands in for a Python, such as a version manager's shim. It runs the script. */
static bool program_wraps_python(const char *path)
{
	pid_t child = child_start();

	if (!child) {
		child_discard(STDOUT_FILENO);
		child_discard(STDERR_FILENO);
		environment_set("PYTHONMALLOC", "malloc");
		execl(path, path, "-S", "-c", "", NULL);
		_exit(EXIT_FAILURE);
	}
	return child_wait(child, NULL) == 0;
}

void program_set_python_malloc(void)
{
	if (!getenv("PYTHONMALLOC"))
		environment_set("PYTHONMALLOC", "malloc");
}

static void program_read_elf(struct program *program)
{
	struct elf_file elf, self;

	if (elf_open(&self, "/proc/self/exe"))
		return;
	if (elf_open(&elf, program->path))
		goto close_self;
	if (elf_same_machine(&elf, &self)) {
		program->obstacle = program_link_obstacle(program->path, &elf, &self);
		program->allocator = program_find_allocator(&elf);
		program->python = program_is_python(&elf);
		program->has_own_libgc =
			elf_find_symbol(&elf, "GC_malloc_kind_global") == ELF_SYMBOL_DEFINED;
	} else {
		program->obstacle = "is built for another architecture";
	}
	elf_close(&elf);
close_self:
	elf_close(&self);
}

int program_inspect(struct program *program, char *const *command)
{
	struct resolution resolution;
	int error = resolve_command(&resolution, command);

	*program = (struct program){ 0 };
	if (error)
		return error;
	memcpy(program->path, resolution.path, sizeof(program->path));
	program_read_elf(program);
	if (!program->obstacle)
		program->obstacle = program_privilege_obstacle(program->path);
	if (!program->obstacle && resolution.preload_dropped)
		program->obstacle = "is started through env without this LD_PRELOAD";

	/* Without a better malloc to go to, Python is best left on its own allocator. */
	if (program->obstacle)
		program->python = false;
	else if (resolution.python_wrapper[0])
		program->python = program_wraps_python(resolution.python_wrapper);
	return 0;
}

static void program_preload(enum preload which)
{
	char *library = environment_locate_preload(which);
	const char *obstacle = environment_preload_obstacle(library);

	if (obstacle)
		command_fail(COMMAND_CANNOT_PRELOAD, "cannot preload %s: %s", library, obstacle);
	environment_add_preload(library);
	free(library);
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
	struct program program;
	const int error = program_inspect(&program, command);

	if (error)
		command_cannot_execute(command[0], -error);
	if (replaces_libgc)
		program_preload(PRELOAD_GC);
	program_preload(PRELOAD_MALLOC);
	program_warn(&program);
	if (replaces_libgc && program.has_own_libgc)
		warnx("warning: %s has libgc built in, so it will not run on Fallow's collector",
		      program.path);
	if (program.python)
		program_set_python_malloc();
	execvp(command[0], command);
	command_cannot_execute(command[0], errno);
}
