/* SPDX-License-Identifier: MIT */
/* A staging buffer: where one thread prepares pages before it puts them into a registered range. */
#ifndef FALLOW_UFFD_STAGING_H
#define FALLOW_UFFD_STAGING_H

#include "numa/target.h"
#include "uffd/uffd.h"

/* All zeros is a closed one. Those of these functions that return an int give 0 or a negative errno. */
struct staging {
	struct span mapping;
	char *unit; /* holds only zeros, except between a prepare and its delivery */
	const struct target *target;
	bool will_move; /* it was last prepared for a move, and so is advised for huge pages */
	bool has_huge_page;
};

enum staging_content {
	STAGING_ZEROS,
	STAGING_DATA,
};

/* For a caller that must know in advance that there is room for it. */
int staging_open(struct staging *staging, const struct target *target, bool huge);
void staging_close(struct staging *staging);

/* The slow half of a supply. With @move, a whole unit will go as a huge page if one can be had. */
int staging_prepare(struct staging *staging, const struct target *target, bool move);

/* Puts the buffer's start at @to, which is registered, around any pages that are there already. */
int staging_deliver(struct staging *staging, const struct uffd *uffd, struct span to,
		    enum staging_content content);

void staging_check(const struct staging *staging);

#endif
