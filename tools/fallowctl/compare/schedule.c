/* SPDX-License-Identifier: MIT */
/*
 * Runs every subject once a round, and checks that they all print the same.
 *
 * A virtual machine's host takes back the guest's free pages within seconds, and the next touch of
 * one costs many times a plain fault. So memory is warmed, by touching and freeing it, before each
 * run.
 */
#include "tools/fallowctl/compare/schedule.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/compare/trial.h"
#include "tools/fallowctl/launch/child.h"

/* Covers pages populated ahead of use, and the run that peaks higher than the first. */
#define MARGIN_BYTES (8 * MIB)
#define MARGIN_DIVISOR 4

struct schedule {
	const struct schedule_plan *plan;
	/* The output of the very first run, which is on the first subject. */
	FILE *expected;
	/* For each subject, the first line at which its output differed from that, or 0. */
	size_t *differences;
};

static void schedule_show_progress(const struct schedule_plan *plan, size_t round)
{
	char *text = text_format("round %zu of %zu", round + 1, plan->round_count);

	command_show_progress(text);
	free(text);
}

static void schedule_report_difference(const struct schedule *schedule, size_t subject)
{
	const struct subject *subjects = schedule->plan->list.subjects;
	const char *severity = schedule->plan->same_output ? "" : "warning: ";

	if (subject)
		warnx("%sthe output on %s differs from that on %s, at line %zu", severity,
		      subjects[subject].name, subjects[0].name, schedule->differences[subject]);
	else
		warnx("%sthe output varies from run to run even on %s, at line %zu", severity,
		      subjects[0].name, schedule->differences[0]);
}

static void schedule_try(struct schedule *schedule, size_t subject, struct trial *trial)
{
	const struct schedule_plan *plan = schedule->plan;

	trial_run(trial, &plan->list.subjects[subject], plan->command);
	if (!schedule->expected) {
		schedule->expected = trial->output;
		trial->output = NULL;
	} else if (!schedule->differences[subject]) {
		schedule->differences[subject] = trial_find_difference(trial, schedule->expected);
	}
	if (schedule->differences[subject] && plan->same_output) {
		schedule_report_difference(schedule, subject);
		command_exit(EXIT_FAILURE);
	}
}

static size_t schedule_warm_size_for(size_t peak_bytes)
{
	size_t free_bytes = (size_t)sysconf(_SC_AVPHYS_PAGES) * (size_t)getpagesize();
	size_t size = peak_bytes + peak_bytes / MARGIN_DIVISOR + MARGIN_BYTES;

	/* Beyond free memory the margin would only push the command's files out of the cache. */
	return size <= free_bytes ? size : peak_bytes;
}

static void schedule_warm_pages(size_t size, int advice)
{
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t page_size = (size_t)getpagesize();

	if (pages == MAP_FAILED)
		command_fail(EXIT_FAILURE, "cannot map %zu MiB: %m", size / MIB);
	/* Fails only on a kernel without huge pages, where there are none to warm. */
	madvise(pages, size, advice);
	for (size_t offset = 0; offset < size; offset += page_size)
		((volatile char *)pages)[offset] = 1;
	munmap(pages, size);
}

/* Small and huge pages come from different free lists. In a child, which the OOM killer may end. */
static void schedule_warm_memory(size_t size)
{
	pid_t child;
	int status;

	if (!size)
		return;
	child = child_start();
	if (!child) {
		schedule_warm_pages(size, MADV_NOHUGEPAGE);
		schedule_warm_pages(size, MADV_HUGEPAGE);
		_exit(EXIT_SUCCESS);
	}
	status = child_wait(child, NULL);
	if (status)
		command_fail(EXIT_FAILURE, "the warm-up %s; try a smaller --warm-up",
			     child_describe(status));
}

/* One size for all, so that every run starts from the same state. */
static size_t schedule_choose_warm_up(struct schedule *schedule)
{
	size_t peak_bytes = 0;

	if (schedule->plan->warm_up_given)
		return schedule->plan->warm_up_bytes;
	for (size_t subject = 0; subject < schedule->plan->list.count; subject++) {
		struct trial trial;

		schedule_try(schedule, subject, &trial);
		peak_bytes = size_max(peak_bytes, trial.peak_bytes);
		trial_close(&trial);
	}
	return schedule_warm_size_for(peak_bytes);
}

static void schedule_report_differences(const struct schedule *schedule)
{
	/* Output that varies by itself says nothing about the other subjects. */
	size_t count = schedule->differences[0] ? 1 : schedule->plan->list.count;

	for (size_t subject = 0; subject < count; subject++) {
		if (schedule->differences[subject])
			schedule_report_difference(schedule, subject);
	}
}

struct results schedule_run(const struct schedule_plan *plan)
{
	size_t count = plan->list.count;
	struct results results = { .subject_count = count,
				   .subjects = plan->list.subjects,
				   .round_count = plan->round_count };
	struct schedule schedule = { .plan = plan };
	size_t warm_up_bytes;

	schedule.differences = command_require_memory(calloc(count, sizeof(*schedule.differences)));
	warm_up_bytes = schedule_choose_warm_up(&schedule);

	for (size_t round = 0; round < plan->round_count; round++) {
		schedule_show_progress(plan, round);
		/* Each round starts one subject later, so that none always has the same place. */
		for (size_t turn = 0; turn < count; turn++) {
			size_t subject = (round + turn) % count;
			struct trial trial;

			schedule_warm_memory(warm_up_bytes);
			schedule_try(&schedule, subject, &trial);
			trial_record(&trial, &results, subject, round);
			trial_close(&trial);
		}
	}
	command_show_progress(NULL);
	schedule_report_differences(&schedule);

	if (schedule.expected)
		fclose(schedule.expected);
	free(schedule.differences);
	return results;
}
