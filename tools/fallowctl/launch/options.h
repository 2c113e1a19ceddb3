/* SPDX-License-Identifier: MIT */
/* The options of the subcommands that become the user's command. */
#ifndef FALLOWCTL_LAUNCH_OPTIONS_H
#define FALLOWCTL_LAUNCH_OPTIONS_H

#include <stdbool.h>

/* None is a letter, so they go beside any subcommand's own. */
enum launch_option {
	LAUNCH_PAGER,
	LAUNCH_LIMIT,
	LAUNCH_RETURN_AFTER,
	LAUNCH_COLD,
	LAUNCH_COLD_DIR,
	LAUNCH_HUGE_PAGES,
	LAUNCH_STATS,
	LAUNCH_GC,
};

/* clang-format off */
#define LAUNCH_OPTIONS \
	{ "pager", required_argument, NULL, LAUNCH_PAGER }, \
	{ "limit", required_argument, NULL, LAUNCH_LIMIT }, \
	{ "return-after", required_argument, NULL, LAUNCH_RETURN_AFTER }, \
	{ "cold", required_argument, NULL, LAUNCH_COLD }, \
	{ "cold-dir", required_argument, NULL, LAUNCH_COLD_DIR }, \
	{ "huge-pages", required_argument, NULL, LAUNCH_HUGE_PAGES }, \
	{ "stats", required_argument, NULL, LAUNCH_STATS }, \
	{ "gc", no_argument, NULL, LAUNCH_GC }
/* clang-format on */

struct launch_options {
	bool has_any;
	bool replaces_libgc;
};

/* Sets the option's variable in this process's environment, if it has one. */
void launch_take_option(struct launch_options *options, enum launch_option option,
			const char *value);

#endif
