// SPDX-License-Identifier: MIT
/* Finds what would keep a preloaded allocator out of a program. */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "image.h"
#include "program.h"
#include "python.h"
#include "resolve.h"
#include "util.h"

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

static const char *program_link_obstacle(const char *path, const struct image *image,
					 const struct image *self)
{
	const char *own_loader = image_loader(self);
	const char *loader = image_loader(image);

	/* The loader has no loader, but run as a command it honours LD_PRELOAD. */
	if (own_loader && !strcmp(basename(path), basename(own_loader)))
		return NULL;
	if (image_is_static(image))
		return "is statically linked";
	if (loader && own_loader && strcmp(basename(loader), basename(own_loader)) != 0)
		return "is built for another C library";
	if (image_find_symbol(image, "malloc") == IMAGE_SYMBOL_DEFINED)
		return "defines its own malloc";
	return NULL;
}

static const char *program_find_allocator(const struct image *image)
{
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++) {
		if (image_find_needed(image, allocators[i].library) ||
		    image_find_symbol(image, allocators[i].symbol) == IMAGE_SYMBOL_DEFINED)
			return allocators[i].name;
	}
	return NULL;
}

static void program_read_image(struct program *program)
{
	struct image image, self;

	if (image_open(&self, "/proc/self/exe"))
		return;
	if (image_open(&image, program->path))
		goto close_self;
	if (image_same_machine(&image, &self)) {
		program->obstacle = program_link_obstacle(program->path, &image, &self);
		program->allocator = program_find_allocator(&image);
		program->python = python_image_accepts_malloc(&image);
		program->has_own_libgc =
			image_find_symbol(&image, "GC_malloc_kind_global") == IMAGE_SYMBOL_DEFINED;
	} else {
		program->obstacle = "is built for another architecture";
	}
	image_close(&image);
close_self:
	image_close(&self);
}

int program_inspect(struct program *program, char *const *command)
{
	struct resolution resolution;
	int error = resolve_command(&resolution, command);

	*program = (struct program){ 0 };
	if (error)
		return error;
	memcpy(program->path, resolution.path, sizeof(program->path));
	program_read_image(program);
	if (!program->obstacle)
		program->obstacle = program_privilege_obstacle(program->path);
	if (!program->obstacle && resolution.preload_dropped)
		program->obstacle = "is started through env without this LD_PRELOAD";

	/* Without a better malloc to go to, Python is best left on its own allocator. */
	if (program->obstacle)
		program->python = false;
	else if (resolution.python_wrapper[0])
		program->python = python_wrapper_accepts_malloc(resolution.python_wrapper);
	return 0;
}
