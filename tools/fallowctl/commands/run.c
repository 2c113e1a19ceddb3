/* SPDX-License-Identifier: MIT */
/* fallowctl run: becomes the user's command, with Fallow preloaded. */
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/launch/environment.h"
#include "tools/fallowctl/launch/program.h"

static const char help[] =
	"Usage: fallowctl run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"Run COMMAND, and the programs it starts, with Fallow as their malloc.\n"
	"\n"
	"      --gc                  and as their collector, in place of libgc\n"
	"      --pager MODE          how pages arrive: auto, uffd, faults, thread or off\n"
	"      --limit SIZE          fail allocations past SIZE, such as 512M; or none\n"
	"      --return-after TIME   give back memory idle for TIME, such as 500ms; or never\n"
	"      --cold TIME           compress memory untouched for TIME, such as 30s\n"
	"      --cold-dir DIR        and keep it in an unnamed file in DIR\n"
	"      --huge-pages on|off   whether large heaps use transparent huge pages\n"
	"      --stats FILE          write figures as JSON at exit; %p stands for the pid\n"
	"  -h, --help                print this help\n"
	"\n"
	"Each other option sets the FALLOW_ variable of the same name; see fallow(7).\n"
	"0, off, no, false and none turn one off, except that --return-after 0 is a time.\n"
	"The exit status is COMMAND's, or 125 if Fallow cannot be preloaded, 126 if\n"
	"COMMAND cannot be executed and 127 if it is not found.\n";

enum run_option {
	RUN_PAGER,
	RUN_LIMIT,
	RUN_RETURN_AFTER,
	RUN_COLD,
	RUN_COLD_DIR,
	RUN_HUGE_PAGES,
	RUN_STATS,
	RUN_GC,
};

static const struct option options[] = {
	{ "pager", required_argument, NULL, RUN_PAGER },
	{ "limit", required_argument, NULL, RUN_LIMIT },
	{ "return-after", required_argument, NULL, RUN_RETURN_AFTER },
	{ "cold", required_argument, NULL, RUN_COLD },
	{ "cold-dir", required_argument, NULL, RUN_COLD_DIR },
	{ "huge-pages", required_argument, NULL, RUN_HUGE_PAGES },
	{ "stats", required_argument, NULL, RUN_STATS },
	{ "gc", no_argument, NULL, RUN_GC },
	COMMAND_COMMON_OPTIONS,
};

static const char *const variables[] = {
	[RUN_PAGER] = "FALLOW_PAGER",
	[RUN_LIMIT] = "FALLOW_LIMIT",
	[RUN_RETURN_AFTER] = "FALLOW_RETURN_AFTER",
	[RUN_COLD] = "FALLOW_COLD",
	[RUN_COLD_DIR] = "FALLOW_COLD_DIR",
	[RUN_HUGE_PAGES] = "FALLOW_HUGE_PAGES",
	[RUN_STATS] = "FALLOW_STATS",
};

static int run_main(int argc, char **argv)
{
	bool replaces_libgc = false;
	int option;

	while ((option = command_next_option(argc, argv, options, help)) != -1) {
		if (option == RUN_GC)
			replaces_libgc = true;
		else
			environment_set(variables[option], optarg);
	}
	if (!argv[optind])
		command_misused("name a command to run");
	program_run_on_fallow(argv + optind, replaces_libgc);
}

const struct command run_command = { "run", run_main };
