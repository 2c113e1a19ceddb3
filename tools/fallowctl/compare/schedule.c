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
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/launch/environment.h"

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

/* One run of the user's command on one subject. */
struct trial {
	const struct subject *subject;
	struct outcome outcome;
	/* The command's standard output. The caller may take it and leave NULL. */
	FILE *output;
	/* What the command wrote to $COMPARE_METRICS. */
	FILE *metrics;
};

#define BLANKS " \t\r\n"

/* Exits, naming @subject, unless the command succeeds. */
static void trial_run(struct trial *trial, const struct subject *subject,
		      const struct schedule_plan *plan)
{
	char *const *command = plan->command;
	struct monitor *monitor;
	char *metrics_path;
	pid_t child;

	trial->subject = subject;
	trial->output = child_open_capture();
	trial->metrics = child_open_capture();
	/* A name that any descendant can open, and that leaves nothing behind however this ends. */
	metrics_path = text_format("/proc/%d/fd/%d", getpid(), fileno(trial->metrics));

	monitor = monitor_begin(&plan->monitoring);
	child = child_start();
	if (!child) {
		environment_set("COMPARE_METRICS", metrics_path);
		subject_apply(subject);
		child_capture_output(trial->output);
		execvp(command[0], command);
		command_cannot_execute(command[0], errno);
	}
	trial->outcome = monitor_await(monitor, child);
	free(metrics_path);

	if (trial->outcome.status)
		command_fail(EXIT_FAILURE, "on %s, %s %s", subject->name, command[0],
			     child_describe(trial->outcome.status));
	if (plan->monitoring.idle_time && isnan(trial->outcome.idle_pss_bytes))
		command_fail(EXIT_FAILURE, "on %s, %s ended before it had been idle for %s",
			     subject->name, command[0],
			     text_of_time(plan->monitoring.idle_time).text);
}

/* Accepts exactly one finite number, with blanks around it. */
static bool parse_value(const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	return end != text && !end[strspn(end, BLANKS)] && isfinite(*value);
}

/* Records the measured figures, then the command's own. Exits if those are malformed. */
static void trial_record(const struct trial *trial, const struct monitor_plan *monitoring,
			 struct results *results, size_t subject, size_t round)
{
	const struct outcome *outcome = &trial->outcome;
	size_t capacity = 0;
	char *line = NULL;

	if (!monitoring->idle_time)
		results_record(results, "wall_s", subject, round, outcome->wall_seconds);
	results_record(results, "cpu_s", subject, round, outcome->cpu_seconds);
	results_record(results, "peak_rss_mib", subject, round,
		       (double)outcome->peak_rss_bytes / MIB);
	if (monitoring->samples_pss)
		results_record(results, "peak_pss_mib", subject, round,
			       outcome->peak_pss_bytes / MIB);
	if (monitoring->idle_time)
		results_record(results, "idle_pss_mib", subject, round,
			       outcome->idle_pss_bytes / MIB);

	while (getline(&line, &capacity, trial->metrics) > 0) {
		char *name = line + strspn(line, BLANKS);
		char *name_end = name + strcspn(name, BLANKS);
		double value;

		if (!*name)
			continue;
		if (!parse_value(name_end, &value))
			command_fail(EXIT_FAILURE,
				     "on %s, COMPARE_METRICS got '%.*s', which is not METRIC VALUE",
				     trial->subject->name, (int)strcspn(name, "\n"), name);
		*name_end = '\0';
		results_record(results, name, subject, round, value);
	}
	free(line);
}

/* Reads a byte at a time: memory that this process holds would count towards the next run's peak. */
/* Returns the number of the first line at which the output departs from @expected, or 0. */
static size_t trial_find_difference(const struct trial *trial, FILE *expected)
{
	size_t line = 1;
	int byte;

	rewind(trial->output);
	rewind(expected);
	do {
		byte = getc_unlocked(trial->output);
		if (byte != getc_unlocked(expected))
			return line;
		line += byte == '\n';
	} while (byte != EOF);
	return 0;
}

static void trial_close(struct trial *trial)
{
	if (trial->output)
		fclose(trial->output);
	fclose(trial->metrics);
}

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

	trial_run(trial, &plan->list.subjects[subject], plan);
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
		peak_bytes = size_max(peak_bytes, trial.outcome.peak_rss_bytes);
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
			trial_record(&trial, &plan->monitoring, &results, subject, round);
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
