/* SPDX-License-Identifier: MIT */
/* fallowctl stat: shows where the memory of running processes is. */
#include <err.h>
#include <errno.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "base/text/parse.h"
#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/document.h"
#include "tools/fallowctl/inspect/family.h"
#include "tools/fallowctl/inspect/metrics.h"
#include "tools/fallowctl/inspect/stats-json.h"

#define INTERVAL_MIN (SECOND / 100)

static const char help[] =
	"Usage: fallowctl stat [OPTION]... [PID]...\n"
	"Show where the memory of a process that runs Fallow is, and what its pager and\n"
	"collectors have done; or for several processes, a row each and their total.\n"
	"A process needs no setting, and is not interrupted.\n"
	"\n"
	"      --tree            add the descendants of each PID\n"
	"      --cgroup NAME     add the processes in a cgroup and below it: a directory,\n"
	"                        a path under /sys/fs/cgroup, or a name like app.service\n"
	"      --watch           repeat until no process is left\n"
	"      --interval TIME   how often, such as 500ms; implies --watch (default 1s)\n"
	"      --json            print each reading as JSON on one line\n"
	"      --prometheus      print it as metrics in Prometheus's text format\n"
	"      --openmetrics     or as OpenMetrics text\n"
	"  -o, --output FILE     replace FILE with each reading; - is standard output\n"
	"  -h, --help            print this help\n"
	"\n"
	"The exit status is 1 if a process cannot be read, or none is running this Fallow.\n";

/* Each is its option's value. */
enum stat_format {
	STAT_TEXT,
	STAT_JSON = 'j',
	STAT_PROMETHEUS = 'p',
	STAT_OPENMETRICS = 'm',
};

struct stat_plan {
	enum stat_format format;
	const char *output;
	uint64_t interval; /* 0 for one reading */
	struct pids named;
	bool takes_descendants;
	char **cgroups;
	size_t cgroup_count;
	bool is_single; /* the options decide, so that a script can rely on the output's form */
};

static void stat_parse_option(struct stat_plan *plan, int option)
{
	char *name;

	switch (option) {
	case 't':
		plan->takes_descendants = true;
		break;
	case 'c':
		name = command_read_path(optarg);
		*ARRAY_APPEND(plan->cgroups, plan->cgroup_count) = family_find_cgroup(name);
		free(name);
		break;
	case 'w':
		plan->interval = plan->interval ?: SECOND;
		break;
	case 'i':
		if (!parse_duration(optarg, &plan->interval) || plan->interval < INTERVAL_MIN)
			command_misused("--interval takes a time from 10ms up, not '%s'", optarg);
		break;
	case 'o':
		plan->output = command_read_path(optarg);
		break;
	default:
		if (plan->format != STAT_TEXT)
			command_misused("give one of --json, --prometheus and --openmetrics");
		plan->format = (enum stat_format)option;
	}
}

static void stat_parse(struct stat_plan *plan, int argc, char **argv)
{
	static const struct option options[] = {
		{ "tree", no_argument, NULL, 't' },
		{ "cgroup", required_argument, NULL, 'c' },
		{ "watch", no_argument, NULL, 'w' },
		{ "interval", required_argument, NULL, 'i' },
		{ "json", no_argument, NULL, STAT_JSON },
		{ "prometheus", no_argument, NULL, STAT_PROMETHEUS },
		{ "openmetrics", no_argument, NULL, STAT_OPENMETRICS },
		{ "output", required_argument, NULL, 'o' },
		COMMAND_COMMON_OPTIONS,
	};
	int option;

	while ((option = command_next_option_anywhere(argc, argv, options, help)) != -1)
		stat_parse_option(plan, option);
	if (optind == argc && (plan->takes_descendants || !plan->cgroup_count))
		command_misused("name a process by its id%s",
				plan->takes_descendants ? "" : ", or a --cgroup");
	plan->is_single = argc - optind == 1 && !plan->takes_descendants && !plan->cgroup_count;
	for (; optind < argc; optind++)
		pids_add(&plan->named, task_process_of(command_read_pid(argv[optind])));
}

static struct pids stat_find(const struct stat_plan *plan)
{
	struct pids found = { 0 };

	for (size_t i = 0; i < plan->named.count; i++)
		pids_add(&found, plan->named.all[i]);
	if (plan->takes_descendants)
		family_add_descendants(&found, &(struct pids){ 0 });
	for (size_t i = 0; i < plan->cgroup_count; i++)
		family_add_cgroup(&found, plan->cgroups[i]);
	return found;
}

/* This command is no part of what it measures. A named process that has gone must be reported. */
static bool stat_wants(const struct stat_plan *plan, pid_t pid)
{
	struct task task;

	if (plan->is_single || !task_read(&task, pid) || !task.thread)
		return pids_has(&plan->named, pid);
	return pid != getpid() && task_owns_memory(&task);
}

/* Returns whether all went well. Only the first reading is judged, since processes come and go. */
static bool stat_read(const struct stat_plan *plan, struct group *group, bool is_first)
{
	struct pids found = stat_find(plan);
	bool is_whole = true, has_fallow = false;

	for (size_t i = 0; i < found.count; i++) {
		const pid_t pid = found.all[i];
		struct fallow_error error;
		int result;

		if (!stat_wants(plan, pid))
			continue;
		result = group_add(group, pid, &error);
		has_fallow |= !result;
		if (result && result != -ESRCH && plan->is_single)
			command_fail(EXIT_FAILURE, "%s", error.message);
		if (!result || !is_first || result == -ENOEXEC ||
		    (result == -ESRCH && !pids_has(&plan->named, pid)))
			continue;
		warnx("%s", error.message);
		is_whole = false;
	}
	pids_free(&found);
	if (!is_first || !is_whole || has_fallow)
		return is_whole;
	warnx("%s",
	      group->count ? "none of these processes is running Fallow" : "no process was found");
	return false;
}

static void stat_write(FILE *file, const struct stat_plan *plan, const struct group *group)
{
	switch (plan->format) {
	case STAT_TEXT:
		if (plan->is_single)
			process_stats_write_text(file, &group->members->process);
		else
			group_write_table(file, group);
		break;
	case STAT_JSON:
		if (plan->is_single)
			stats_json_write_member(file, group->members);
		else
			stats_json_write_group(file, group);
		break;
	case STAT_PROMETHEUS:
		metrics_write(file, group, METRICS_PROMETHEUS);
		break;
	case STAT_OPENMETRICS:
		metrics_write(file, group, METRICS_OPENMETRICS);
	}
}

/* A file of metrics is emptied of series once the processes have gone, or they would be scraped for ever. */
static void stat_deliver(const struct stat_plan *plan, const struct group *group, bool is_first)
{
	const bool is_saved = !document_is_stdout(plan->output);
	struct document document;

	if (!group->count && (!is_saved || plan->format == STAT_TEXT || plan->format == STAT_JSON))
		return;
	if (!is_saved && plan->interval && plan->format == STAT_TEXT)
		fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : is_first ? "" : "\n", stdout);
	stat_write(document_open(&document), plan, group);
	document_save(&document, plan->output);
}

static int stat_main(int argc, char **argv)
{
	static struct stat_plan plan = { .output = "-" };
	struct timespec pause;
	bool is_whole = true;

	stat_parse(&plan, argc, argv);
	pause = clock_timespec(plan.interval);
	for (bool is_first = true;; is_first = false) {
		struct group group = { 0 };

		is_whole &= stat_read(&plan, &group, is_first);
		stat_deliver(&plan, &group, is_first);
		group_free(&group);
		if (!plan.interval || !group.count || fflush(stdout))
			return is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
		nanosleep(&pause, NULL);
	}
}

const struct command stat_command = { "stat", stat_main };
