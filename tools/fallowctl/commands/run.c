/* SPDX-License-Identifier: MIT */
/* fallowctl run: becomes the user's command, with Fallow preloaded. */
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/launch/options.h"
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

static int run_main(int argc, char **argv)
{
	static const struct option options[] = { LAUNCH_OPTIONS, COMMAND_COMMON_OPTIONS };
	struct launch_options launch = { 0 };
	int option;

	while ((option = command_next_option(argc, argv, options, help)) != -1)
		launch_take_option(&launch, (enum launch_option)option, optarg);
	if (!argv[optind])
		command_misused("name a command to run");
	program_run_on_fallow(argv + optind, launch.replaces_libgc);
}

const struct command run_command = { "run", run_main };
