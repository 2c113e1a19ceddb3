/* SPDX-License-Identifier: MIT */
/* Starts children, directs their output and reaps them. */
#include "tools/fallowctl/launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"

/* The user's command should inherit this, but while SIGCHLD is ignored no child can be waited for. */
static sighandler_t inherited_sigchld;

/*
 * Not posix_spawn(): ru_maxrss includes the peak of the address space that exec replaces, which
 * would be all of this process's. A forked copy starts with only the few pages written here.
 */
pid_t child_start(void)
{
	pid_t child;

	fflush(NULL);
	inherited_sigchld = signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (child < 0)
		command_fail(EXIT_FAILURE, "cannot start a process: %m");
	if (!child) {
		signal(SIGCHLD, inherited_sigchld);
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		child_discard(STDIN_FILENO);
	}
	return child;
}

int child_wait(pid_t child, struct rusage *usage)
{
	int status;

	while (wait4(child, &status, 0, usage) < 0) {
		if (errno != EINTR)
			command_fail(EXIT_FAILURE, "cannot wait for process %d: %m", child);
	}
	signal(SIGCHLD, inherited_sigchld);
	return status;
}

char *child_describe(int status)
{
	if (WIFSIGNALED(status))
		return text_format("was killed by signal %d (%s)", WTERMSIG(status),
				   strsignal(WTERMSIG(status)));
	return text_format("exited with status %d", WEXITSTATUS(status));
}

FILE *child_open_capture(void)
{
	int created = memfd_create("fallowctl", MFD_CLOEXEC);
	/* Above 2, since the caller may have closed a standard stream. */
	int fd = created < 0 ? -1 : fcntl(created, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	FILE *capture = fd < 0 ? NULL : fdopen(fd, "r");

	if (!capture)
		command_fail(EXIT_FAILURE, "cannot create a temporary file: %m");
	close(created);
	return capture;
}

void child_discard(int fd)
{
	int null = open("/dev/null", O_RDWR);

	if (null < 0 || dup2(null, fd) < 0)
		command_fail(EXIT_FAILURE, "cannot open /dev/null: %m");
	if (null != fd)
		close(null);
}

void child_capture_output(FILE *capture)
{
	if (dup2(fileno(capture), STDOUT_FILENO) < 0)
		command_fail(EXIT_FAILURE, "cannot capture standard output: %m");
}
