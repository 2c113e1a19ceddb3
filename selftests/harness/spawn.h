/* SPDX-License-Identifier: MIT */
/* Lets a test run other processes: forks, helper programs, and functions of its own as programs. */
#ifndef SELFTESTS_SPAWN_H
#define SELFTESTS_SPAWN_H

#include <sys/types.h>

#include "selftests/harness/harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The user and group of USER_ORDINARY when the caller is root. */
#define HARNESS_NOBODY 65534

/**
 * struct spawn - A program to run, and what came of it.
 * @path: The program; NULL to run @subprogram.
 * @subprogram: The name of one of this program's SUBPROGRAM()s.
 * @argument: Its one argument, or NULL.
 * @env: Changes to the test's environment, as in struct harness_options.
 * @before_exec: Called in the child just before the exec.
 * @pid: Receives its process id.
 * @out: Receives the start of its standard output.
 * @err: Likewise for its standard error.
 */
struct spawn {
	const char *path;
	const char *subprogram;
	const char *argument;
	const char *env[HARNESS_ENV_MAX];
	void (*before_exec)(void);
	pid_t pid;
	char out[8192];
	char err[8192];
};

struct spawn_subprogram {
	const char *name;
	void (*body)(const char *argument);
	struct spawn_subprogram *next;
};

void spawn_add_subprogram(struct spawn_subprogram *subprogram);

/* Runs it to its end. Return: as spawn_wait(). Logs its standard error unless that is 0. */
int spawn_run(struct spawn *spawn);

/* Return: @child's exit status, or minus the signal that killed it. */
int spawn_wait(pid_t child);

/* Runs @body in a fork, where checks count towards the test. Return: as spawn_wait(). */
int spawn_fork(void (*body)(void));

/* Paths in the build directory and in the collection's helpers/; good until the next call. */
const char *harness_build_path(const char *name);
const char *harness_helper_path(const char *name);

/* Creates @to as an executable copy of @from. */
void harness_copy_program(const char *from, const char *to);

#ifdef __cplusplus
}
#endif

/*
 * A function that spawn_run() runs in place of main(), and that sees argument. It exits with
 * status 0 on return, or with 1 and a message on standard error if a check failed.
 */
#define SUBPROGRAM(name)                                                                        \
	static void subprogram_##name(const char *);                                            \
	HARNESS_AT_START(add_subprogram_##name)                                                 \
	{                                                                                       \
		static struct spawn_subprogram subprogram = { #name, subprogram_##name, NULL }; \
		spawn_add_subprogram(&subprogram);                                              \
	}                                                                                       \
	static void subprogram_##name(const char *argument HARNESS_UNUSED)

#endif
