/* SPDX-License-Identifier: MIT */
/* What the harness's own files share. */
#ifndef SELFTESTS_INTERNAL_H
#define SELFTESTS_INTERNAL_H

#include <stdatomic.h>

#include "selftests/harness/harness.h"

/* The first argument of a copy of the program that is to run one test, or one subprogram. */
#define ARGUMENT_CASE "--case"
#define ARGUMENT_SUBPROGRAM "--subprogram"

/* The descriptor on which a test's process finds its report; closed before the test begins. */
#define REPORT_FD 3

enum report_phase {
	PHASE_START,
	PHASE_BODY,
	PHASE_TEARDOWN,
	PHASE_DONE,
};

/* In memory shared by the harness, a test's process and its forks, so that no descriptor is needed. */
struct report {
	_Atomic enum report_phase phase;
	atomic_bool checked;
	atomic_bool failed;
	atomic_bool skipped;
	char skip_reason[256];
	atomic_size_t log_length;
	char log[16384];
};

/* One test in one variant, and its place among all of the program's. */
struct test_case {
	const struct harness_test *test;
	const struct harness_variant *variant;
	unsigned int index;
};

enum verdict {
	VERDICT_PASS,
	VERDICT_FAIL,
	VERDICT_SKIP,
	VERDICT_COUNT,
};

/* Defined by preload.c, which only the programs that ask for the preload are linked with. */
extern const char harness_preload[] __attribute__((weak));

/* expect.c: where checks are recorded. While it is NULL, they go to stderr. */
extern struct report *harness_report;
bool harness_failed(void);

/* body.c: inside a test's process. */
int body_run(const struct test_case *test_case);
void body_tear_down(void);

/* launch.c: between the harness's fork and the exec. */
void launch_case(const struct test_case *test_case, const char *directory, int report_fd,
		 int output_fd) __attribute__((noreturn));
void launch_apply_env(const char *const env[HARNESS_ENV_MAX]);

/* supervise.c: runs a case to its end and prints its diagnostics. */
enum verdict supervise_case(const struct test_case *test_case, struct report *report,
			    int report_fd);
void supervise_die(const char *what) __attribute__((noreturn));

/* stage.c: the temporary directory. */
const char *stage_scratch_create(void);
void stage_scratch_remove(void);
void stage_copy_build(void);
const char *stage_program(void);
void stage_remove(void);

/* spawn.c */
int spawn_subprogram_main(int argc, char **argv);

#endif
