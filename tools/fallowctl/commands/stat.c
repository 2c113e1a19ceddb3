/* SPDX-License-Identifier: MIT */
/* fallowctl stat: shows where a running process's memory is. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "base/text/parse.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/inspect/process-stats.h"

#define INTERVAL_MIN (SECOND / 100)

static const char help[] =
	"Usage: fallowctl stat [OPTION]... PID\n"
	"Show where the memory of a process that runs Fallow is, and what its pager and\n"
	"collectors have done. The process needs no setting, and is not interrupted.\n"
	"\n"
	"      --watch           repeat until the process exits\n"
	"      --interval TIME   how often, such as 500ms; implies --watch (default 1s)\n"
	"      --json            print each reading as JSON on one line\n"
	"      --openmetrics     print it as OpenMetrics text, for Prometheus\n"
	"  -h, --help            print this help\n"
	"\n"
	"The exit status is 1 if the process cannot be read or is not running this Fallow.\n";

struct stat_plan {
	void (*print)(const struct process_stats *process);
	uint64_t interval; /* 0 for one reading */
	pid_t pid;
};

static struct stat_plan stat_parse(int argc, char **argv)
{
	static const struct option options[] = {
		{ "watch", no_argument, NULL, 'w' },
		{ "interval", required_argument, NULL, 'i' },
		{ "json", no_argument, NULL, 'j' },
		{ "openmetrics", no_argument, NULL, 'm' },
		COMMAND_COMMON_OPTIONS,
	};
	struct stat_plan plan = { .print = process_stats_print_text };
	int option;

	while ((option = command_next_option_anywhere(argc, argv, options, help)) != -1) {
		if (option == 'w' && !plan.interval)
			plan.interval = SECOND;
		if (option == 'i' &&
		    (!parse_duration(optarg, &plan.interval) || plan.interval < INTERVAL_MIN))
			command_misused("--interval takes a time from 10ms up, not '%s'", optarg);
		if (option != 'j' && option != 'm')
			continue;
		if (plan.print != process_stats_print_text)
			command_misused("give one of --json and --openmetrics");
		plan.print =
			option == 'j' ? process_stats_print_json : process_stats_print_openmetrics;
	}
	if (argc - optind != 1)
		command_misused("name one process, by its id");
	plan.pid = command_read_pid(argv[optind]);
	return plan;
}

static int stat_main(int argc, char **argv)
{
	const struct stat_plan plan = stat_parse(argc, argv);
	const struct timespec pause = clock_timespec(plan.interval);

	for (bool is_first = true;; is_first = false) {
		struct fallow_error error;
		struct process_stats process;
		const int result = process_stats_read(&process, plan.pid, &error);

		if (result == -ESRCH && !is_first)
			return EXIT_SUCCESS;
		if (result)
			command_fail(EXIT_FAILURE, "%s", error.message);
		if (plan.interval && plan.print == process_stats_print_text)
			fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" :
			      is_first		    ? "" :
						      "\n",
			      stdout);
		plan.print(&process);
		process_stats_free(&process);
		if (!plan.interval || fflush(stdout))
			return EXIT_SUCCESS;
		nanosleep(&pause, NULL);
	}
}

const struct command stat_command = { "stat", stat_main };
