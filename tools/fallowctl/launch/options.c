/* SPDX-License-Identifier: MIT */
/* Turns options into the variables of the same names. */
#include "tools/fallowctl/launch/options.h"

#include "tools/fallowctl/launch/environment.h"

static const char *const variables[] = {
	[LAUNCH_PAGER] = "FALLOW_PAGER",
	[LAUNCH_LIMIT] = "FALLOW_LIMIT",
	[LAUNCH_RETURN_AFTER] = "FALLOW_RETURN_AFTER",
	[LAUNCH_COLD] = "FALLOW_COLD",
	[LAUNCH_COLD_DIR] = "FALLOW_COLD_DIR",
	[LAUNCH_HUGE_PAGES] = "FALLOW_HUGE_PAGES",
	[LAUNCH_STATS] = "FALLOW_STATS",
};

void launch_take_option(struct launch_options *options, enum launch_option option,
			const char *value)
{
	options->has_any = true;
	if (option == LAUNCH_GC)
		options->replaces_libgc = true;
	else
		environment_set(variables[option], value);
}
