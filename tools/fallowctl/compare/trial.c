/* SPDX-License-Identifier: MIT */
/* Runs the command once and collects what it cost, printed and reported. */
#include "tools/fallowctl/compare/trial.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/launch/environment.h"

#define BLANKS " \t\r\n"

static double now_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double timeval_seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void trial_run(struct trial *trial, const struct subject *subject, char *const *command)
{
	struct rusage usage;
	char *metrics_path;
	double start;
	pid_t child;
	int status;

	trial->subject = subject;
	trial->output = child_open_capture();
	trial->metrics = child_open_capture();
	/* A name that any descendant can open, and that leaves nothing behind however this ends. */
	metrics_path = text_format("/proc/%d/fd/%d", getpid(), fileno(trial->metrics));

	start = now_seconds();
	child = child_start();
	if (!child) {
		environment_set("COMPARE_METRICS", metrics_path);
		subject_apply(subject);
		child_capture_output(trial->output);
		execvp(command[0], command);
		command_cannot_execute(command[0], errno);
	}
	status = child_wait(child, &usage);
	trial->wall_seconds = now_seconds() - start;
	free(metrics_path);

	if (status)
		command_fail(EXIT_FAILURE, "on %s, %s %s", subject->name, command[0],
			     child_describe(status));
	trial->cpu_seconds = timeval_seconds(usage.ru_utime) + timeval_seconds(usage.ru_stime);
	trial->peak_bytes = (size_t)usage.ru_maxrss * KIB;
}

/* Accepts exactly one finite number, with blanks around it. */
static bool parse_value(const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	return end != text && !end[strspn(end, BLANKS)] && isfinite(*value);
}

void trial_record(const struct trial *trial, struct results *results, size_t subject, size_t round)
{
	size_t capacity = 0;
	char *line = NULL;

	results_record(results, "wall_s", subject, round, trial->wall_seconds);
	results_record(results, "cpu_s", subject, round, trial->cpu_seconds);
	results_record(results, "peak_rss_mib", subject, round,
		       (double)trial->peak_bytes / (double)MIB);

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
size_t trial_find_difference(const struct trial *trial, FILE *expected)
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

void trial_close(struct trial *trial)
{
	if (trial->output)
		fclose(trial->output);
	fclose(trial->metrics);
}
