/* SPDX-License-Identifier: MIT */
/* fallowctl trim: has a running process compress its memory now. */
#include <stdio.h>
#include <stdlib.h>

#include <fallow/cold.h>

#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/inspect/process-stats.h"

static const char help[] =
	"Usage: fallowctl trim PID\n"
	"Compress a process's memory now, without waiting for it to go cold, and\n"
	"print what is left resident, and why. The process runs on, and gets back what it\n"
	"touches. It must have been started with FALLOW_COLD, as by fallowctl run --cold.\n"
	"\n"
	"  -h, --help   print this help\n"
	"\n"
	"The exit status is 1 if the process cannot be reached or has no cold pages.\n";

static int trim_main(int argc, char **argv)
{
	static const struct option options[] = { COMMAND_COMMON_OPTIONS };
	struct process_stats before, after;
	struct fallow_error error;
	pid_t pid;

	command_next_option_anywhere(argc, argv, options, help);
	if (argc - optind != 1)
		command_misused("name one process, by its id");
	pid = command_read_pid(argv[optind]);
	if (process_stats_read(&before, pid, &error) || fallow_cold_trim(pid, &error) ||
	    process_stats_read(&after, pid, &error))
		command_fail(EXIT_FAILURE, "%s", error.message);
	printf("resident       %s, from %s\n", text_of_bytes(after.usages->resident_bytes).text,
	       text_of_bytes(before.usages->resident_bytes).text);
	process_stats_print_cold(&after);
	process_stats_print_staying(&after);
	process_stats_free(&before);
	process_stats_free(&after);
	return EXIT_SUCCESS;
}

const struct command trim_command = { "trim", trim_main };
