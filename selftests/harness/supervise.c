// SPDX-License-Identifier: MIT
/* Starts one test's process, waits for it, and judges how it ended. */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "selftests/harness/internal.h"

#define DEFAULT_TIMEOUT 30

struct ending {
	int status;
	bool timed_out;
	char output[65536];
};

void supervise_die(const char *what)
{
	fprintf(stderr, "Bail out! %s: %m\n", what);
	stage_remove();
	_exit(1);
}

unsigned int harness_timeout_scale(void)
{
	const char *text = getenv("SELFTEST_TIMEOUT_SCALE");
	unsigned long scale = text ? strtoul(text, NULL, 10) : 0;

	return scale ? (unsigned int)scale : 1;
}

uint64_t harness_setting(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 0) : otherwise;
}

bool harness_in_guest(void)
{
	return getenv("SELFTEST_GUEST");
}

static unsigned int timeout_of(const struct harness_options *options)
{
	return (options->timeout ? options->timeout : DEFAULT_TIMEOUT) * harness_timeout_scale();
}

/* Leaves @child unreaped, so that its number cannot name another group when that is killed. */
static bool has_ended(pid_t child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

/* Return: 0 once @child has ended, or the signal that came first; SIGALRM is the time-out. */
static int await(pid_t child, const sigset_t *signals, unsigned int seconds)
{
	int number = 0;

	alarm(seconds);
	while (!number && !has_ended(child)) {
		number = sigwaitinfo(signals, NULL);
		if (number < 0 || number == SIGCHLD)
			number = 0;
	}
	/* Ignoring a signal discards it, should the alarm have rung just after the end. */
	alarm(0);
	signal(SIGALRM, SIG_IGN);
	signal(SIGALRM, SIG_DFL);
	return number;
}

static void run(const struct test_case *test_case, struct report *report, int report_fd,
		struct ending *ending)
{
	static const int awaited[] = { SIGCHLD, SIGALRM, SIGHUP, SIGINT, SIGTERM, SIGPIPE };
	int output_fd = memfd_create("output", MFD_CLOEXEC);
	const char *directory = stage_scratch_create();
	sigset_t signals;
	ssize_t length;
	pid_t child;
	int number;

	sigemptyset(&signals);
	for (size_t i = 0; i < sizeof(awaited) / sizeof(awaited[0]); i++)
		sigaddset(&signals, awaited[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL);

	child = output_fd < 0 ? -1 : fork();
	if (child < 0)
		supervise_die("starting a test");
	if (child == 0) {
		harness_report = report;
		launch_case(test_case, directory, report_fd, output_fd);
	}
	setpgid(child, child);
	number = await(child, &signals, timeout_of(&test_case->test->options));
	kill(-child, SIGKILL);
	kill(child, SIGKILL);
	waitpid(child, &ending->status, 0);
	if (number && number != SIGALRM) {
		errno = EINTR;
		supervise_die(strsignal(number));
	}
	ending->timed_out = number == SIGALRM;
	length = pread(output_fd, ending->output, sizeof(ending->output) - 1, 0);
	ending->output[length > 0 ? length : 0] = '\0';
	close(output_fd);
	stage_scratch_remove();
}

static unsigned int count_matching_lines(const char *pattern, const char *text)
{
	unsigned int count = 0;
	char line[1024];

	while (*text) {
		size_t length = strcspn(text, "\n");

		snprintf(line, sizeof(line), "%.*s", (int)length, text);
		count += fnmatch(pattern, line, 0) == 0;
		text += length + (text[length] == '\n');
	}
	return count;
}

static void print_diagnostics(const char *text)
{
	while (*text) {
		size_t length = strcspn(text, "\n");

		printf("# %.*s\n", (int)length, text);
		text += length + (text[length] == '\n');
	}
}

static enum verdict judge(const struct harness_options *options, const struct report *report,
			  const struct ending *ending)
{
	int number = WIFSIGNALED(ending->status) ? WTERMSIG(ending->status) : 0;

	if (ending->timed_out)
		printf("# timed out after %u s\n", timeout_of(options));
	else if (number && (number != options->signal || report->phase != PHASE_BODY))
		printf("# killed by signal %d (%s)\n", number, strsignal(number));
	else if (report->failed)
		return VERDICT_FAIL;
	else if (report->skipped)
		return VERDICT_SKIP;
	else if (!number && WEXITSTATUS(ending->status))
		printf("# exited with status %d\n", WEXITSTATUS(ending->status));
	else if (!number && options->signal)
		printf("# ended without signal %d (%s)\n", options->signal,
		       strsignal(options->signal));
	else if (!number && report->phase != PHASE_DONE)
		printf("# exited before the end of the test\n");
	else if (options->message && count_matching_lines(options->message, ending->output) != 1)
		printf("# expected exactly one line like \"%s\"\n", options->message);
	else if (!number && !options->message && !report->checked)
		printf("# checked nothing\n");
	else
		return VERDICT_PASS;
	return VERDICT_FAIL;
}

enum verdict supervise_case(const struct test_case *test_case, struct report *report, int report_fd)
{
	static struct ending ending;
	enum verdict verdict;

	memset(report, 0, sizeof(*report));
	run(test_case, report, report_fd, &ending);
	print_diagnostics(report->log);
	verdict = judge(&test_case->test->options, report, &ending);
	if (verdict == VERDICT_FAIL)
		print_diagnostics(ending.output);
	return verdict;
}
