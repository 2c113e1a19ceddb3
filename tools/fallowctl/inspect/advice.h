/* SPDX-License-Identifier: MIT */
/* What would let Fallow do more on a host. */
#ifndef FALLOWCTL_INSPECT_ADVICE_H
#define FALLOWCTL_INSPECT_ADVICE_H

#include <stddef.h>

#include "tools/fallowctl/inspect/host.h"

#define ADVICE_MAX 12

struct advice {
	/* Static paragraphs, the most useful first. */
	const char *items[ADVICE_MAX];
	size_t count;
};

struct advice advice_for(const struct host *host);

#endif
