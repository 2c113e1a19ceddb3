// SPDX-License-Identifier: MIT
/* Runs one test's setup, body and teardown, inside the process started for it. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "selftests/harness/internal.h"

static const struct test_case *current;
static pid_t main_thread;

void body_tear_down(void)
{
	const struct harness_test *test;

	if (!current || gettid() != main_thread ||
	    atomic_load(&harness_report->phase) != PHASE_BODY)
		return;
	atomic_store(&harness_report->phase, PHASE_TEARDOWN);
	test = current->test;
	if (test->fixture->teardown)
		test->fixture->teardown(test->self, current->variant->data);
}

int body_run(const struct test_case *test_case)
{
	const struct harness_test *test = test_case->test;
	struct report *report;

	report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE, MAP_SHARED, REPORT_FD, 0);
	if (report == MAP_FAILED) {
		perror("mapping the test's report");
		return 1;
	}
	close(REPORT_FD);
	harness_report = report;
	current = test_case;
	main_thread = gettid();

	/* Checks made before the exec are not the test's own. */
	atomic_store(&report->checked, false);
	if (test->fixture->setup)
		test->fixture->setup(test->self, test_case->variant->data);
	atomic_store(&report->phase, PHASE_BODY);
	test->body(test->self, test_case->variant->data);
	if (gettid() != main_thread)
		_exit(harness_failed());
	body_tear_down();
	atomic_store(&report->phase, PHASE_DONE);
	return 0;
}
