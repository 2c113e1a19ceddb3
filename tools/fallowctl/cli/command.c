/* SPDX-License-Identifier: MIT */
/* Parses options with getopt_long(), and ends the process with a message and a status. */
#include "tools/fallowctl/cli/command.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <fallow/version.h>

#include "base/text/parse.h"

static char full_name[32] = "fallowctl";

void command_enter(const char *name)
{
	snprintf(full_name, sizeof(full_name), "fallowctl %s", name);
	program_invocation_short_name = full_name;
}

/*
 * Skips the destructors: libfallow's would replace the file named by FALLOW_STATS, which is meant
 * for the user's command, with figures about this process.
 */
void command_exit(int status)
{
	if (fflush(stdout) || ferror(stdout)) {
		warn("cannot write to standard output");
		if (status == EXIT_SUCCESS)
			status = EXIT_FAILURE;
	}
	_exit(status);
}

void command_fail(int status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vwarnx(format, arguments);
	va_end(arguments);
	command_exit(status);
}

static _Noreturn void command_point_to_help(void)
{
	fprintf(stderr, "Try '%s --help'.\n", full_name);
	command_exit(COMMAND_USAGE);
}

void command_misused(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vwarnx(format, arguments);
	va_end(arguments);
	command_point_to_help();
}

void *command_require_memory(void *allocated)
{
	if (!allocated)
		command_fail(EXIT_FAILURE, "out of memory");
	return allocated;
}

void command_cannot_execute(const char *name, int error)
{
	command_fail(error == ENOENT ? COMMAND_NOT_FOUND : COMMAND_CANNOT_EXECUTE,
		     "cannot run %s: %s", name, strerror(error));
}

pid_t command_read_pid(const char *text)
{
	uint64_t pid;

	if (!parse_count(text, &pid) || !pid || pid > INT_MAX)
		command_misused("'%s' is not a process's id", text);
	return (pid_t)pid;
}

char *command_read_path(const char *text)
{
	const size_t length = parse_trim(&text);

	if (!length)
		command_misused("a file's name cannot be empty");
	return command_require_memory(strndup(text, length));
}

void command_show_progress(const char *text)
{
	if (isatty(STDERR_FILENO))
		fprintf(stderr, "%-24s\r", text ? text : "");
}

static int command_parse(int argc, char **argv, const char *letters, const struct option *options,
			 const char *help)
{
	int option;

	/* getopt_long() starts its messages with argv[0]. */
	argv[0] = full_name;
	for (const struct option *each = options; each->name; each++) {
		if (each->val == 'o')
			letters = letters[0] == '+' ? "+hVo:" : "hVo:";
	}
	option = getopt_long(argc, argv, letters, options, NULL);
	switch (option) {
	case 'h':
		fputs(help, stdout);
		command_exit(EXIT_SUCCESS);
	case 'V':
		printf("fallowctl %s\n", fallow_version());
		command_exit(EXIT_SUCCESS);
	case '?':
		command_point_to_help();
	default:
		return option;
	}
}

int command_next_option(int argc, char **argv, const struct option *options, const char *help)
{
	return command_parse(argc, argv, "+hV", options, help);
}

int command_next_option_anywhere(int argc, char **argv, const struct option *options,
				 const char *help)
{
	return command_parse(argc, argv, "hV", options, help);
}
