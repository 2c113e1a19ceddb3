/* SPDX-License-Identifier: MIT */
/* fallowctl profile: runs a command with sampling on, or takes the profile of one that is running. */
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fallow/profile.h>

#include "base/settings.h"
#include "base/text/parse.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/environment.h"
#include "tools/fallowctl/launch/program.h"

static const char help[] =
	"Usage: fallowctl profile -o FILE [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"  or:  fallowctl profile -o FILE [--format FORMAT] --pid PID\n"
	"Run COMMAND on Fallow, sample its allocations, and write a profile as it exits.\n"
	"Or write, now, the profile of a process that was started that way.\n"
	"\n"
	"  -o, --output FILE     where it goes; each further process writes FILE.PID, or\n"
	"                        FILE with its id in place of %p\n"
	"      --format FORMAT   pprof (the default), or folded: the stacks of live bytes\n"
	"      --interval SIZE   the mean bytes between samples, from 4K to 1G (default 512K)\n"
	"      --gc              put COMMAND on Fallow's collector too, in place of libgc\n"
	"      --pid PID         the running process\n"
	"  -h, --help            print this help\n"
	"\n"
	"Read it with 'go tool pprof' or 'fallowctl report'. The exit status is as for\n"
	"'fallowctl run', but 1 in place of 0 if FILE cannot be written.\n";

struct profile_plan {
	const char *output;
	const char *format;
	const char *interval;
	pid_t pid;
	bool replaces_libgc;
};

static struct profile_plan profile_parse(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "format", required_argument, NULL, 'f' },
		{ "interval", required_argument, NULL, 'i' },
		{ "pid", required_argument, NULL, 'p' },
		{ "gc", no_argument, NULL, 'g' },
		COMMAND_COMMON_OPTIONS,
	};
	struct profile_plan plan = { .format = "pprof" };
	uint64_t bytes;
	int option;

	while ((option = command_next_option(argc, argv, options, help)) != -1) {
		if (option == 'p')
			plan.pid = command_read_pid(optarg);
		else if (option == 'g')
			plan.replaces_libgc = true;
		else if (option == 'o')
			plan.output = command_read_path(optarg);
		else
			*(option == 'f' ? &plan.format : &plan.interval) = optarg;
	}
	if (!plan.output)
		command_misused("name the profile's file with -o");
	if (!parse_is_one_of(plan.format, "pprof|folded"))
		command_misused("--format takes pprof or folded, not '%s'", plan.format);
	if (plan.interval && (!parse_size(plan.interval, &bytes) || bytes < SETTINGS_INTERVAL_MIN ||
			      bytes > SETTINGS_INTERVAL_MAX))
		command_misused("--interval takes a size from 4K to 1G, not '%s'", plan.interval);
	if (!plan.pid == !argv[optind])
		command_misused("name either a command to run or a process with --pid");
	if (plan.pid && plan.interval)
		command_misused("a running process keeps the interval that it was started with");
	if (plan.pid && plan.replaces_libgc)
		command_misused("a running process keeps the collector that it was started with");
	return plan;
}

/* Fails now, and not after the command has run for an hour. */
static void profile_require_writable(const char *path)
{
	char *copy = text_format("%s", path);
	const char *directory = dirname(copy);
	struct stat status;
	const bool exists = !stat(path, &status);

	if (exists && S_ISDIR(status.st_mode))
		command_fail(EXIT_FAILURE, "cannot write %s: it is a directory", path);
	if ((!exists || S_ISREG(status.st_mode)) && !strchr(directory, '%') &&
	    access(directory, W_OK | X_OK))
		command_fail(EXIT_FAILURE, "cannot write %s: %m", path);
	free(copy);
}

/* The command's children may start in other directories, and a file named "off" must not mean off. */
static char *profile_make_absolute(const char *path)
{
	char *directory, *whole;

	if (path[0] == '/')
		return text_format("%s", path);
	directory = get_current_dir_name();
	whole = text_format("%s/%s", directory && !strchr(directory, '%') ? directory : ".", path);
	free(directory);
	return whole;
}

static int profile_main(int argc, char **argv)
{
	const struct profile_plan plan = profile_parse(argc, argv);
	struct fallow_error error;
	int result;

	if (!plan.pid) {
		profile_require_writable(plan.output);
		environment_set("FALLOW_PROFILE", profile_make_absolute(plan.output));
		environment_set("FALLOW_PROFILE_FORMAT", plan.format);
		environment_set("FALLOW_PROFILE_PID", text_format("%d", (int)getpid()));
		environment_set("FALLOW_PROFILE_REQUIRED", "on");
		if (plan.interval)
			environment_set("FALLOW_PROFILE_INTERVAL", plan.interval);
		program_run_on_fallow(argv + optind, plan.replaces_libgc);
	}
	command_show_progress("finding symbols");
	result = fallow_profile_write(plan.pid, plan.output,
				      parse_is_one_of(plan.format, "folded") ?
					      FALLOW_PROFILE_FOLDED :
					      FALLOW_PROFILE_PPROF,
				      &error);
	command_show_progress(NULL);
	if (result)
		command_fail(EXIT_FAILURE, "%s", error.message);
	return EXIT_SUCCESS;
}

const struct command profile_command = { "profile", profile_main };
