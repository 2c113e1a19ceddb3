// SPDX-License-Identifier: MIT
/* Runs every subject once a round, and watches that they all print the same. */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "command.h"
#include "rounds.h"
#include "trial.h"
#include "util.h"
#include "warm.h"

struct rounds {
	const struct rounds_plan *plan;
	/* The output of the very first run, which is on the first subject. */
	FILE *expected;
	/* For each subject, the line at which its output first departed from that; else 0. */
	size_t *differences;
};

static void rounds_show_progress(const struct rounds_plan *plan, size_t round)
{
	char *text = xformat("round %zu of %zu", round + 1, plan->round_count);

	command_show_progress(text);
	free(text);
}

static void rounds_report_difference(const struct rounds *rounds, size_t subject)
{
	const struct subject *subjects = rounds->plan->list.subjects;
	const char *severity = rounds->plan->same_output ? "" : "warning: ";

	if (subject)
		warnx("%sthe output on %s differs from that on %s, at line %zu", severity,
		      subjects[subject].name, subjects[0].name, rounds->differences[subject]);
	else
		warnx("%sthe output varies from run to run even on %s, at line %zu", severity,
		      subjects[0].name, rounds->differences[0]);
}

static void rounds_try(struct rounds *rounds, size_t subject, struct trial *trial)
{
	const struct rounds_plan *plan = rounds->plan;

	trial_run(trial, &plan->list.subjects[subject], plan->command);
	if (!rounds->expected) {
		rounds->expected = trial->output;
		trial->output = NULL;
	} else if (!rounds->differences[subject]) {
		rounds->differences[subject] = trial_find_difference(trial, rounds->expected);
	}
	if (rounds->differences[subject] && plan->same_output) {
		rounds_report_difference(rounds, subject);
		command_exit(EXIT_FAILURE);
	}
}

/* One size for all, so that every run starts from the same state. */
static size_t rounds_choose_warm_up(struct rounds *rounds)
{
	size_t peak_bytes = 0;

	if (rounds->plan->warm_up_given)
		return rounds->plan->warm_up_bytes;
	for (size_t subject = 0; subject < rounds->plan->list.count; subject++) {
		struct trial trial;

		rounds_try(rounds, subject, &trial);
		if (trial.peak_bytes > peak_bytes)
			peak_bytes = trial.peak_bytes;
		trial_close(&trial);
	}
	return warm_size_for(peak_bytes);
}

static void rounds_report_differences(const struct rounds *rounds)
{
	/* Output that varies by itself says nothing about the other subjects. */
	size_t count = rounds->differences[0] ? 1 : rounds->plan->list.count;

	for (size_t subject = 0; subject < count; subject++) {
		if (rounds->differences[subject])
			rounds_report_difference(rounds, subject);
	}
}

struct results rounds_run(const struct rounds_plan *plan)
{
	size_t count = plan->list.count;
	struct results results = { .subject_count = count, .round_count = plan->round_count };
	struct rounds rounds = { .plan = plan };
	size_t warm_up_bytes;

	rounds.differences = xreallocarray(NULL, count, sizeof(*rounds.differences));
	memset(rounds.differences, 0, count * sizeof(*rounds.differences));
	warm_up_bytes = rounds_choose_warm_up(&rounds);

	for (size_t round = 0; round < plan->round_count; round++) {
		rounds_show_progress(plan, round);
		/* Each round starts one subject later, so that none keeps a lucky place. */
		for (size_t turn = 0; turn < count; turn++) {
			size_t subject = (round + turn) % count;
			struct trial trial;

			warm_memory(warm_up_bytes);
			rounds_try(&rounds, subject, &trial);
			trial_record(&trial, &results, subject, round);
			trial_close(&trial);
		}
	}
	command_show_progress(NULL);
	rounds_report_differences(&rounds);

	if (rounds.expected)
		fclose(rounds.expected);
	free(rounds.differences);
	return results;
}
