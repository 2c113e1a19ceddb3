/* SPDX-License-Identifier: MIT */
/* What the subcommands share: reading options, printing messages and exiting. */
#ifndef FALLOWCTL_CLI_COMMAND_H
#define FALLOWCTL_CLI_COMMAND_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE. The last three are env(1)'s. */
enum command_status {
	COMMAND_USAGE = 2,
	COMMAND_CANNOT_PRELOAD = 125,
	COMMAND_CANNOT_EXECUTE = 126,
	COMMAND_NOT_FOUND = 127,
};

/* Each file in commands/ defines one, and main.c lists them. */
struct command {
	const char *name;
	/* Gets the arguments from the subcommand's name on, and returns the exit status. */
	int (*main)(int argc, char **argv);
};

/* The entries that end every subcommand's option table. */
/* clang-format off */
#define COMMAND_COMMON_OPTIONS \
	{ "help", no_argument, NULL, 'h' }, { "version", no_argument, NULL, 'V' }, { 0 }
/* clang-format on */

/*
 * Returns the next option, or -1 at the first operand. Answers --help with @help, and exits
 * after that, --version or a mistake.
 */
int command_next_option(int argc, char **argv, const struct option *options, const char *help);

/* Likewise, but options may follow operands. Once it has returned -1, the operands start at optind. */
int command_next_option_anywhere(int argc, char **argv, const struct option *options,
				 const char *help);

/* Exits unless @text is a process's id. */
pid_t command_read_pid(const char *text);

/* Returns a copy of @text, trimmed as a setting's path is. Exits if that leaves nothing. */
char *command_read_path(const char *text);

/* On a terminal, shows @text until the next line or message overwrites it. NULL clears it. */
void command_show_progress(const char *text);

/* Adds @name to the prefix of every message. */
void command_enter(const char *name);

_Noreturn void command_exit(int status);
_Noreturn void command_fail(int status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
_Noreturn void command_misused(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns @allocated, or exits if it is NULL. */
void *command_require_memory(void *allocated) __attribute__((returns_nonnull));

/* Exits as env(1) does when @name could not be executed because of the errno @error. */
_Noreturn void command_cannot_execute(const char *name, int error);

#endif
