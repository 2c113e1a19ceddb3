/* SPDX-License-Identifier: MIT */
/* fallowctl compare: reads the options, prepares the subjects and delivers the results. */
#include <err.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "base/text/parse.h"
#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/document.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/compare/preflight.h"
#include "tools/fallowctl/compare/results.h"
#include "tools/fallowctl/compare/schedule.h"
#include "tools/fallowctl/compare/subject.h"
#include "tools/fallowctl/launch/environment.h"
#include "tools/fallowctl/launch/program.h"

#define DEFAULT_RUNS 5
#define MAX_RUNS 10000
#define IDLE_MIN (100 * MILLISECOND)

static const char help[] =
	"Usage: fallowctl compare [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"Run COMMAND in turn on glibc, Fallow and every installed peer, and print its wall\n"
	"time, CPU time and peak memory on each as ratios to the first.\n"
	"\n"
	"      --runs N              timed runs on each subject (default 5)\n"
	"      --warm-up SIZE        touch and free SIZE of memory before each run; 0 for\n"
	"                            none (default: from an untimed run on each subject)\n"
	"      --idle TIME           also give the memory once COMMAND has been idle for\n"
	"                            TIME, and then end it; for a service\n"
	"      --no-pss              do not sample the PSS of COMMAND's processes\n"
	"      --subjects A,B,...    compare these: glibc, pymalloc, fallow, fallow:uffd,\n"
	"                            fallow:faults, fallow:thread, fallow:off, jemalloc,\n"
	"                            tcmalloc, mimalloc2, mimalloc3, or any defined below\n"
	"      --peer NAME=LIBRARY   add an allocator, or say where one is\n"
	"      --subject NAME=BASE,VARIABLE=VALUE,...\n"
	"                            add a subject that is BASE with more environment\n"
	"      --same-output         fail unless every run prints the same\n"
	"      --name WORKLOAD       name the results (default: COMMAND's name)\n"
	"      --json FILE           also write the results to FILE; - replaces the table\n"
	"  -h, --help                print this help\n"
	"\n"
	"COMMAND reads /dev/null and its output is not shown. It may report figures of its\n"
	"own as lines 'METRIC VALUE' in the file named by $COMPARE_METRICS.\n";

static const struct option options[] = {
	{ "runs", required_argument, NULL, 'r' },
	{ "warm-up", required_argument, NULL, 'w' },
	{ "idle", required_argument, NULL, 'i' },
	{ "no-pss", no_argument, NULL, 'P' },
	{ "subjects", required_argument, NULL, 'l' },
	{ "peer", required_argument, NULL, 'p' },
	{ "subject", required_argument, NULL, 's' },
	{ "same-output", no_argument, NULL, 'e' },
	{ "name", required_argument, NULL, 'n' },
	{ "json", required_argument, NULL, 'j' },
	COMMAND_COMMON_OPTIONS,
};

struct comparison {
	struct schedule_plan plan;
	struct subject_list known;
	const char *subject_names;
	const char *workload;
	const char *json_path;
};

static size_t compare_parse_runs(const char *text)
{
	uint64_t runs;

	if (!parse_count(text, &runs) || runs < 1 || runs > MAX_RUNS)
		command_misused("--runs takes a number from 1 to %d, not '%s'", MAX_RUNS, text);
	return runs;
}

static size_t compare_parse_size(const char *text)
{
	uint64_t size = 0;

	if (!parse_is_off(text) && !parse_size(text, &size))
		command_misused("--warm-up takes a size such as 512M, not '%s'", text);
	return size;
}

static uint64_t compare_parse_idle(const char *text)
{
	uint64_t time;

	if (!parse_duration(text, &time) || time < IDLE_MIN)
		command_misused("--idle takes a time from 100ms up, such as 12s, not '%s'", text);
	return time;
}

static void compare_parse_options(struct comparison *comparison, int argc, char **argv)
{
	const char **variants = array_resize(NULL, (size_t)argc, sizeof(*variants));
	struct schedule_plan *plan = &comparison->plan;
	size_t variant_count = 0;
	int option;

	while ((option = command_next_option(argc, argv, options, help)) != -1) {
		switch (option) {
		case 'r':
			plan->round_count = compare_parse_runs(optarg);
			break;
		case 'w':
			plan->warm_up_bytes = compare_parse_size(optarg);
			plan->warm_up_given = true;
			break;
		case 'i':
			plan->monitoring.idle_time = compare_parse_idle(optarg);
			break;
		case 'P':
			plan->monitoring.samples_pss = false;
			break;
		case 'l':
			comparison->subject_names = optarg;
			break;
		case 'p':
			subject_add_peer(&comparison->known, optarg);
			break;
		case 's':
			variants[variant_count++] = optarg;
			break;
		case 'e':
			plan->same_output = true;
			break;
		case 'n':
			comparison->workload = optarg;
			break;
		case 'j':
			comparison->json_path = command_read_path(optarg);
			break;
		}
	}
	/* Variants come after the peers, since they may be based on one. */
	for (size_t i = 0; i < variant_count; i++)
		subject_add_variant(&comparison->known, variants[i]);
	free(variants);

	plan->command = argv + optind;
	if (!plan->command[0])
		command_misused("name a command to compare");
	if (!comparison->workload)
		comparison->workload = basename(plan->command[0]);
}

/* Checks before the runs, without touching the file: a failed run should leave earlier results. */
static void compare_check_writable(const char *path)
{
	char *directory = text_format("%.*s.", (int)(basename(path) - path), path);
	struct stat status;
	int error = 0;

	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		error = EISDIR;
	else if (access(path, W_OK) && (errno != ENOENT || access(directory, W_OK)))
		error = errno;
	free(directory);
	if (error)
		command_fail(EXIT_FAILURE, "cannot write %s: %s", path, strerror(error));
}

static void compare_prepare(struct comparison *comparison)
{
	struct schedule_plan *plan = &comparison->plan;
	struct program program;
	int error = program_inspect(&program, plan->command);

	plan->list = subject_select(&comparison->known, comparison->subject_names, program.python);
	if (error)
		command_cannot_execute(plan->command[0], -error);
	if (program.obstacle)
		command_fail(EXIT_FAILURE, "%s %s, so every subject would measure the same",
			     program.path, program.obstacle);
	if (program.allocator) {
		warnx("warning: %s links %s; each subject serves malloc, but not calls to "
		      "%s by its own names",
		      program.path, program.allocator, program.allocator);
		/* Otherwise that allocator would be measured under glibc's name. */
		environment_add_preload(SUBJECT_GLIBC_LIBRARY);
	}
	if (program.python)
		program_set_python_malloc();
	preflight_subjects(&plan->list);
}

static int compare_main(int argc, char **argv)
{
	struct comparison comparison = { .plan = { .round_count = DEFAULT_RUNS,
						   .monitoring.samples_pss = true } };
	struct results results;
	struct document document;
	bool json_only;

	subject_add_built_in(&comparison.known);
	compare_parse_options(&comparison, argc, argv);
	json_only = comparison.json_path && document_is_stdout(comparison.json_path);
	if (comparison.json_path && !json_only)
		compare_check_writable(comparison.json_path);
	compare_prepare(&comparison);

	results = schedule_run(&comparison.plan);
	if (!json_only)
		results_print_table(comparison.workload, &results);
	if (comparison.json_path) {
		results_write_json(document_open(&document), comparison.workload, &results);
		document_save(&document, comparison.json_path);
	}
	return EXIT_SUCCESS;
}

const struct command compare_command = { "compare", compare_main };
