/* SPDX-License-Identifier: MIT */
/* What the page map says of a unit. */
#ifndef FALLOW_COLD_PRESENCE_H
#define FALLOW_COLD_PRESENCE_H

#include "cold/pageset.h"

struct presence {
	struct pagesets missing;
	struct pagesets own; /* in memory, and neither shared nor tracked */
	size_t shared_size;
};

int presence_read(struct presence *presence, char *unit);

/* False too if that cannot be told. */
bool presence_has_page(char *page);
bool presence_is_huge(char *page);

#endif
