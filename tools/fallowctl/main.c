/* SPDX-License-Identifier: MIT */
/* Picks the subcommand. */
#include <string.h>

#include "base/compiler.h"
#include "tools/fallowctl/cli/command.h"

static const char help[] =
	"Usage: fallowctl SUBCOMMAND [OPTION]...\n"
	"Run programs on Fallow's allocator and see what they gain.\n"
	"\n"
	"  run       run a command with Fallow as its malloc\n"
	"  doctor    say which pager mode you get here, why, and what would unlock more\n"
	"  compare   time a command on glibc, Fallow and other installed allocators\n"
	"  stat      show where a running process's memory is\n"
	"  trim      compress its cold pages now\n"
	"  profile   find out which code allocated its memory\n"
	"  report    turn a profile into a page to look at\n"
	"  snapshot  describe or check a snapshot of a managed heap\n"
	"\n"
	"  -h, --help      print this help, or after a subcommand its own\n"
	"  -V, --version   print the version\n";

extern const struct command run_command, doctor_command, compare_command, stat_command,
	profile_command, report_command, snapshot_command, trim_command, preflight_command;

static const struct command *const subcommands[] = {
	&run_command,	 &doctor_command,   &compare_command, &stat_command,	  &profile_command,
	&report_command, &snapshot_command, &trim_command,    &preflight_command,
};

int main(int argc, char **argv)
{
	static const struct option options[] = { COMMAND_COMMON_OPTIONS };

	command_next_option(argc, argv, options, help);
	if (optind >= argc)
		command_misused(
			"name a subcommand: run, doctor, compare, stat, trim, profile, report or snapshot");
	argc -= optind;
	argv += optind;
	optind = 0;

	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++) {
		if (!strcmp(argv[0], subcommands[i]->name)) {
			command_enter(subcommands[i]->name);
			command_exit(subcommands[i]->main(argc, argv));
		}
	}
	command_misused("unknown subcommand '%s'", argv[0]);
}
