// SPDX-License-Identifier: MIT
/* Keeps a program's list of tests, selects from it, and prints the results as KTAP. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "selftests/harness/internal.h"

enum exit_status {
	STATUS_PASS = 0,
	STATUS_FAIL = 1,
	STATUS_USAGE = 2,
	STATUS_SKIP = 4,
};

/* Shell patterns. */
struct selection {
	const char *fixture;
	const char *variant;
	const char *test;
};

struct harness_fixture harness_global_fixture = { .name = "global" };

static const struct harness_variant no_variant = { .name = "" };
static struct harness_test *tests;

void harness_add_test(struct harness_test *test)
{
	static struct harness_test **end = &tests;

	*end = test;
	end = &test->next;
}

void harness_add_variant(struct harness_fixture *fixture, struct harness_variant *variant)
{
	struct harness_variant **end = &fixture->variants;

	while (*end)
		end = &(*end)->next;
	*end = variant;
}

/* Steps to the next case, or from a zeroed @cursor to the first. Return: false past the last. */
static bool next_case(struct test_case *cursor)
{
	cursor->index++;
	if (cursor->variant && cursor->variant->next) {
		cursor->variant = cursor->variant->next;
		return true;
	}
	cursor->test = cursor->test ? cursor->test->next : tests;
	if (!cursor->test)
		return false;
	cursor->variant = cursor->test->fixture->variants;
	if (!cursor->variant)
		cursor->variant = &no_variant;
	return true;
}

static bool has_word(const char *words, const char *word)
{
	size_t length;

	for (; *words; words += length + (words[length] != '\0')) {
		length = strcspn(words, " ,");
		if (length && length == strlen(word) && strncmp(words, word, length) == 0)
			return true;
	}
	return false;
}

/* A fixture that has any of the variants named in SELFTEST_VARIANTS runs in those alone. */
static bool is_left_out(const struct test_case *test_case)
{
	const struct harness_variant *other = test_case->test->fixture->variants;
	const char *wanted = getenv("SELFTEST_VARIANTS");

	if (!wanted || has_word(wanted, test_case->variant->name))
		return false;
	while (other && !has_word(wanted, other->name))
		other = other->next;
	return other;
}

static bool next_selected(struct test_case *cursor, const struct selection *selection)
{
	while (next_case(cursor)) {
		if (fnmatch(selection->fixture, cursor->test->fixture->name, 0) == 0 &&
		    fnmatch(selection->variant, cursor->variant->name, 0) == 0 &&
		    fnmatch(selection->test, cursor->test->name, 0) == 0 && !is_left_out(cursor))
			return true;
	}
	return false;
}

static void print_name(const struct test_case *test_case)
{
	printf("%s.%s%s%s", test_case->test->fixture->name, test_case->variant->name,
	       test_case->variant->name[0] ? "." : "", test_case->test->name);
}

static int list_selected(const struct selection *selection)
{
	for (struct test_case cursor = { 0 }; next_selected(&cursor, selection);) {
		print_name(&cursor);
		putchar('\n');
	}
	return STATUS_PASS;
}

static int run_selected(const struct selection *selection, unsigned int planned)
{
	int report_fd = memfd_create("report", MFD_CLOEXEC);
	unsigned int totals[VERDICT_COUNT] = { 0 };
	unsigned int number = 0;
	struct report *report;

	if (report_fd < 0 || ftruncate(report_fd, sizeof(*report)) != 0)
		supervise_die("creating the report");
	report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE, MAP_SHARED, report_fd, 0);
	if (report == MAP_FAILED)
		supervise_die("mapping the report");
	/* A guest's build is open to all, and qemu is slow to write pages that once held code. */
	if (geteuid() == 0 && !harness_in_guest())
		stage_copy_build();

	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("KTAP version 1\n1..%u\n", planned);
	for (struct test_case cursor = { 0 }; next_selected(&cursor, selection);) {
		enum verdict verdict = supervise_case(&cursor, report, report_fd);

		totals[verdict]++;
		printf("%s %u ", verdict == VERDICT_FAIL ? "not ok" : "ok", ++number);
		print_name(&cursor);
		if (verdict == VERDICT_SKIP)
			printf(" # SKIP %s", report->skip_reason);
		putchar('\n');
	}
	stage_remove();
	printf("# Totals: pass:%u fail:%u skip:%u\n", totals[VERDICT_PASS], totals[VERDICT_FAIL],
	       totals[VERDICT_SKIP]);
	if (totals[VERDICT_FAIL])
		return STATUS_FAIL;
	return totals[VERDICT_PASS] ? STATUS_PASS : STATUS_SKIP;
}

static int run_case_here(unsigned long index)
{
	static struct test_case cursor;

	while (next_case(&cursor)) {
		if (cursor.index == index)
			return body_run(&cursor);
	}
	return STATUS_USAGE;
}

static int usage(const char *program)
{
	fprintf(stderr,
		"usage: %s [-l] [-f FIXTURE] [-v VARIANT] [-t TEST]\n"
		"  -l          list the tests and run none\n"
		"  -f, -v, -t  select by name, or by shell pattern\n",
		program);
	return STATUS_USAGE;
}

int harness_main(int argc, char **argv)
{
	struct selection selection = { "*", "*", "*" };
	unsigned int planned = 0;
	bool list = false;
	int option;

	if (argc == 3 && strcmp(argv[1], ARGUMENT_CASE) == 0)
		return run_case_here(strtoul(argv[2], NULL, 10));
	if (argc >= 3 && strcmp(argv[1], ARGUMENT_SUBPROGRAM) == 0)
		return spawn_subprogram_main(argc - 2, argv + 2);

	while ((option = getopt(argc, argv, "lf:v:t:")) != -1) {
		if (option == 'l')
			list = true;
		else if (option == 'f')
			selection.fixture = optarg;
		else if (option == 'v')
			selection.variant = optarg;
		else if (option == 't')
			selection.test = optarg;
		else
			return usage(argv[0]);
	}
	if (optind != argc)
		return usage(argv[0]);

	for (struct test_case cursor = { 0 }; next_selected(&cursor, &selection);)
		planned++;
	if (!planned) {
		fprintf(stderr, "%s: no test matches; -l lists them\n", argv[0]);
		return STATUS_USAGE;
	}
	return list ? list_selected(&selection) : run_selected(&selection, planned);
}
