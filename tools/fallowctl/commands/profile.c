/* SPDX-License-Identifier: MIT */
/* fallowctl profile: runs a command with sampling on, or takes the profile of one that is running. */
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/settings.h"
#include "base/text/parse.h"
#include "profile/handover.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/document.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/environment.h"
#include "tools/fallowctl/launch/libc.h"
#include "tools/fallowctl/launch/options.h"
#include "tools/fallowctl/launch/program.h"
#include "tools/fallowctl/launch/resolve.h"
#include "tools/fallowctl/profile/attach.h"
#include "tools/fallowctl/profile/detach.h"

#define TIME_MIN (10 * MILLISECOND)
#define TIME_MAX (SECOND * 60 * 60 * 24 * 366)

/* Above the numbers that shells and servers give meanings to, and below the usual limit. */
#define OUTPUT_FD_MIN 229

static const char help[] =
	"Usage: fallowctl profile -o FILE [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"  or:  fallowctl profile -o FILE [OPTION]... --pid PID [--for TIME]\n"
	"Run COMMAND on Fallow, sample its allocations, and write a profile as it ends.\n"
	"Or write the profile of a process that is running on Fallow.\n"
	"\n"
	"  -o, --output FILE     where it goes, or - for standard output; each further\n"
	"                        process writes FILE.PID, or FILE with its id for %p\n"
	"      --format FORMAT   pprof (the default), or folded: the stacks of live bytes\n"
	"      --interval SIZE   the mean bytes between samples, from 4K to 1G (default 512K)\n"
	"      --every TIME      also replace FILE with the latest profile every TIME\n"
	"      --pid PID         the running process; without --for, one started as above\n"
	"      --for TIME        sample it for TIME, or until Ctrl-C, and write what it\n"
	"                        allocated in that time\n"
	"  -h, --help            print this help\n"
	"\n"
	"COMMAND also takes the options of 'fallowctl run', such as --gc and --cold.\n"
	"Read it with 'go tool pprof' or 'fallowctl report'. The exit status is as for\n"
	"'fallowctl run', but 1 in place of 0 if FILE cannot be written.\n";

static enum fallow_profile_format profile_read_format(const char *text)
{
	if (!parse_is_one_of(text, "pprof|folded"))
		command_misused("--format takes pprof or folded, not '%s'", text);
	return parse_is_one_of(text, "folded") ? FALLOW_PROFILE_FOLDED : FALLOW_PROFILE_PPROF;
}

static uint64_t profile_read_interval(const char *text)
{
	uint64_t bytes;

	if (!parse_size(text, &bytes) || bytes < SETTINGS_INTERVAL_MIN ||
	    bytes > SETTINGS_INTERVAL_MAX)
		command_misused("--interval takes a size from 4K to 1G, not '%s'", text);
	return bytes;
}

static uint64_t profile_read_time(const char *option, const char *text)
{
	uint64_t time;

	if (!parse_duration(text, &time) || time < TIME_MIN || time > TIME_MAX)
		command_misused("%s takes a time from 10ms to a year, such as 30s, not '%s'",
				option, text);
	return time;
}

static bool profile_is_stream(const char *path)
{
	struct stat status;

	return document_is_stdout(path) || text_starts_with(path, "/dev/std") ||
	       text_starts_with(path, "/dev/fd/") ||
	       (!stat(path, &status) && !S_ISREG(status.st_mode));
}

static void profile_check(const struct profile_plan *plan, const struct launch_options *launch,
			  bool has_command)
{
	if (!plan->output)
		command_misused("name the profile's file with -o");
	if (!plan->pid == !has_command)
		command_misused("name either a command to run or a process with --pid");
	if (plan->duration && !plan->pid)
		command_misused("--for goes with --pid");
	if (plan->pid && plan->interval && !plan->duration)
		command_misused("a running process keeps the interval that it was started with");
	if (plan->pid && launch->has_any)
		command_misused("a running process keeps the settings that it was started with");
	if (plan->period && profile_is_stream(plan->output))
		command_misused("--every needs a file that it can replace, not '%s'", plan->output);
}

static struct profile_plan profile_parse(int argc, char **argv, struct launch_options *launch)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "format", required_argument, NULL, 'f' },
		{ "interval", required_argument, NULL, 'i' },
		{ "every", required_argument, NULL, 'e' },
		{ "pid", required_argument, NULL, 'p' },
		{ "for", required_argument, NULL, 'd' },
		LAUNCH_OPTIONS,
		COMMAND_COMMON_OPTIONS,
	};
	struct profile_plan plan = { .format = FALLOW_PROFILE_PPROF };
	int option;

	while ((option = command_next_option(argc, argv, options, help)) != -1) {
		if (option == 'o')
			plan.output = command_read_path(optarg);
		else if (option == 'f')
			plan.format = profile_read_format(optarg);
		else if (option == 'i')
			plan.interval = profile_read_interval(optarg);
		else if (option == 'e')
			plan.period = profile_read_time("--every", optarg);
		else if (option == 'p')
			plan.pid = command_read_pid(optarg);
		else if (option == 'd')
			plan.duration = profile_read_time("--for", optarg);
		else
			launch_take_option(launch, (enum launch_option)option, optarg);
	}
	profile_check(&plan, launch, argv[optind]);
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

/* Keeps standard output for the profile alone, and gives the command standard error in its place. */
static char *profile_take_standard_output(struct profile_plan *plan)
{
	const int fd = fcntl(STDOUT_FILENO, F_DUPFD, OUTPUT_FD_MIN);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		command_fail(EXIT_FAILURE, "cannot write to standard output: %m");
	environment_set("FALLOW_PROFILE_INODE", text_format("%lu", status.st_ino));
	plan->standard_output = fd;
	return text_format("/dev/fd/%d", fd);
}

static _Noreturn void profile_run(struct profile_plan *plan, char **command, bool replaces_libgc)
{
	struct resolution resolution;

	if (!resolve_command(&resolution, command) && libc_of(resolution.path) == LIBC_MUSL)
		command_fail(COMMAND_CANNOT_PRELOAD,
			     "%s is built for musl, where Fallow has no profiler", resolution.path);
	plan->output = document_is_stdout(plan->output) ? profile_take_standard_output(plan) :
							  profile_make_absolute(plan->output);
	if (plan->standard_output || !profile_is_stream(plan->output))
		detach_watcher(plan);
	environment_set("FALLOW_PROFILE", plan->output);
	environment_set("FALLOW_PROFILE_FORMAT",
			plan->format == FALLOW_PROFILE_FOLDED ? "folded" : "pprof");
	environment_set("FALLOW_PROFILE_NAMESPACE", text_format("%lu", post_pid_namespace()));
	environment_set("FALLOW_PROFILE_PID", text_format("%d", (int)getpid()));
	environment_set("FALLOW_PROFILE_REQUIRED", "on");
	if (plan->interval)
		environment_set("FALLOW_PROFILE_INTERVAL", text_format("%lu", plan->interval));
	program_run_on_fallow(command, replaces_libgc);
}

static int profile_main(int argc, char **argv)
{
	struct launch_options launch = { 0 };
	struct profile_plan plan = profile_parse(argc, argv, &launch);
	const bool is_standard = document_is_stdout(plan.output);

	if (is_standard && plan.format == FALLOW_PROFILE_PPROF && isatty(STDOUT_FILENO))
		command_misused(
			"a pprof profile is not for a terminal: redirect it, or use --format folded");
	if (!is_standard)
		profile_require_writable(plan.output);
	if (!plan.pid)
		profile_run(&plan, argv + optind, launch.replaces_libgc);
	if (is_standard)
		plan.output = "/dev/stdout";
	attach_and_profile(&plan);
	return EXIT_SUCCESS;
}

const struct command profile_command = { "profile", profile_main };
