// SPDX-License-Identifier: MIT
/* Gives a forked child a test's directory, descriptors, user and environment, and executes it. */
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "selftests/harness/internal.h"
#include "selftests/harness/spawn.h"

void launch_apply_env(const char *const env[HARNESS_ENV_MAX])
{
	for (size_t i = 0; i < HARNESS_ENV_MAX && env[i]; i++) {
		if (strchr(env[i], '='))
			ASSERT_EQ(0, putenv((char *)env[i]));
		else
			ASSERT_EQ(0, unsetenv(env[i]));
	}
}

static void forget_settings(void)
{
	size_t kept = 0;

	for (size_t i = 0; environ[i]; i++) {
		if (strncmp(environ[i], "FALLOW_", strlen("FALLOW_")) != 0)
			environ[kept++] = environ[i];
	}
	environ[kept] = NULL;
}

static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static void arrange_descriptors(int report_fd, int output_fd)
{
	int input_fd = open("/dev/null", O_RDONLY);

	ASSERT_EQ(STDIN_FILENO, dup2(input_fd, STDIN_FILENO));
	ASSERT_EQ(STDOUT_FILENO, dup2(output_fd, STDOUT_FILENO));
	ASSERT_EQ(STDERR_FILENO, dup2(output_fd, STDERR_FILENO));
	ASSERT_EQ(REPORT_FD, dup2(report_fd, REPORT_FD));
	ASSERT_EQ(0, fcntl(REPORT_FD, F_SETFD, 0));
	closefrom(REPORT_FD + 1);
}

static void become(enum harness_user user)
{
	if (user == USER_ROOT && geteuid() != 0)
		SKIP("needs root");
	if (user != USER_ORDINARY || geteuid() != 0)
		return;
	if (chown(".", HARNESS_NOBODY, HARNESS_NOBODY) != 0)
		SKIP("cannot become user %d: %m", HARNESS_NOBODY);
	ASSERT_EQ(0, setgroups(0, NULL));
	ASSERT_EQ(0, setgid(HARNESS_NOBODY));
	ASSERT_EQ(0, setuid(HARNESS_NOBODY));
}

void launch_case(const struct test_case *test_case, const char *directory, int report_fd,
		 int output_fd)
{
	const struct harness_options *variant = &test_case->variant->options;
	const struct harness_options *test = &test_case->test->options;
	struct rlimit core;
	char index[16];

	ASSERT_EQ(0, setpgid(0, 0));
	ASSERT_EQ(0, chdir(directory));
	ASSERT_EQ(0, getrlimit(RLIMIT_CORE, &core));
	ASSERT_EQ(0, setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, core.rlim_max }));
	reset_signals();
	arrange_descriptors(report_fd, output_fd);
	become(test->user != USER_CALLER ? test->user : variant->user);
	/* After the change of user, which clears it. */
	ASSERT_EQ(0, prctl(PR_SET_PDEATHSIG, SIGKILL));

	forget_settings();
	if (harness_preload)
		ASSERT_EQ(0, setenv("LD_PRELOAD", harness_build_path(harness_preload), 1));
	launch_apply_env(variant->env);
	launch_apply_env(test->env);
	if (variant->before_exec)
		variant->before_exec();
	if (test->before_exec)
		test->before_exec();

	snprintf(index, sizeof(index), "%u", test_case->index);
	execl(stage_program(), stage_program(), ARGUMENT_CASE, index, NULL);
	FAIL("cannot execute %s: %m", stage_program());
}
