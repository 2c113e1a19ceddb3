/* SPDX-License-Identifier: MIT */
/* The subcommands, and how they all start and end. */
#ifndef FALLOWCTL_COMMAND_H
#define FALLOWCTL_COMMAND_H

#include <getopt.h>
#include <stdbool.h>
#include <sys/types.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE. The last three are env(1)'s. */
enum command_status {
	COMMAND_USAGE = 2,
	COMMAND_CANNOT_PRELOAD = 125,
	COMMAND_CANNOT_EXECUTE = 126,
	COMMAND_NOT_FOUND = 127,
};

/* Each gets the arguments from its own name on, and returns the exit status. */
int run_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int compare_main(int argc, char **argv);
int stat_main(int argc, char **argv);
int trim_main(int argc, char **argv);
int profile_main(int argc, char **argv);
int report_main(int argc, char **argv);
int snapshot_main(int argc, char **argv);
int vet_main(int argc, char **argv);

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

/* Likewise, but options may follow operands, which are all from optind on once it has returned -1. */
int command_next_option_anywhere(int argc, char **argv, const struct option *options,
				 const char *help);

/* Exits unless @text is a process's id. */
pid_t command_read_pid(const char *text);

/* Returns @text less the space around it, as a setting's path is read. Exits if that leaves nothing. */
char *command_read_path(const char *text);

/* Shows a line at a terminal until the next, or until any message overwrites it. NULL clears it. */
void command_show_progress(const char *text);

/* Becomes @command, with Fallow as its malloc. */
_Noreturn void run_become(char **command, bool replaces_libgc);

/* Adds @name to the prefix of every message. */
void command_enter(const char *name);

_Noreturn void command_exit(int status);
_Noreturn void command_fail(int status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
_Noreturn void command_misused(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits as env(1) does when @name could not be executed because of the errno @error. */
_Noreturn void command_cannot_execute(const char *name, int error);

#endif
