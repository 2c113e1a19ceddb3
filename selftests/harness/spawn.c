// SPDX-License-Identifier: MIT
/* Runs other processes for a test and collects their output. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/harness/internal.h"
#include "selftests/harness/spawn.h"

static struct spawn_subprogram *subprograms;

void spawn_add_subprogram(struct spawn_subprogram *subprogram)
{
	subprogram->next = subprograms;
	subprograms = subprogram;
}

int spawn_subprogram_main(int argc, char **argv)
{
	for (const struct spawn_subprogram *each = subprograms; each; each = each->next) {
		if (strcmp(each->name, argv[0]) == 0) {
			each->body(argc > 1 ? argv[1] : NULL);
			return harness_failed();
		}
	}
	TH_LOG("there is no subprogram %s", argv[0]);
	return 127;
}

int spawn_wait(pid_t child)
{
	int status;

	ASSERT_LT(0, child);
	ASSERT_EQ(child, TEMP_FAILURE_RETRY(waitpid(child, &status, 0)));
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

int spawn_fork(void (*body)(void))
{
	pid_t child = fork();

	if (child == 0) {
		body();
		_exit(harness_failed());
	}
	return spawn_wait(child);
}

static void execute(const struct spawn *spawn, int out_fd, int err_fd)
{
	const char *path = spawn->path ? spawn->path : stage_program();

	ASSERT_EQ(STDOUT_FILENO, dup2(out_fd, STDOUT_FILENO));
	ASSERT_EQ(STDERR_FILENO, dup2(err_fd, STDERR_FILENO));
	launch_apply_env(spawn->env);
	if (spawn->before_exec)
		spawn->before_exec();
	if (spawn->subprogram)
		execl(path, path, ARGUMENT_SUBPROGRAM, spawn->subprogram, spawn->argument, NULL);
	else
		execl(path, path, spawn->argument, NULL);
	TH_LOG("cannot execute %s: %m", path);
	_exit(127);
}

static void collect(int fd, char *text, size_t size)
{
	ssize_t length = pread(fd, text, size - 1, 0);

	ASSERT_LE(0, length);
	text[length] = '\0';
	close(fd);
}

int spawn_run(struct spawn *spawn)
{
	int out_fd = memfd_create("out", MFD_CLOEXEC);
	int err_fd = memfd_create("err", MFD_CLOEXEC);
	int status;

	ASSERT_LE(0, out_fd);
	ASSERT_LE(0, err_fd);
	spawn->pid = fork();
	if (spawn->pid == 0)
		execute(spawn, out_fd, err_fd);
	status = spawn_wait(spawn->pid);
	collect(out_fd, spawn->out, sizeof(spawn->out));
	collect(err_fd, spawn->err, sizeof(spawn->err));
	if (status != 0 && spawn->err[0])
		TH_LOG("%s", spawn->err);
	return status;
}
