/* SPDX-License-Identifier: MIT */
/* A staging area: where one thread prepares pages before it puts them into a registered range. */
#ifndef FALLOW_UFFD_STAGE_H
#define FALLOW_UFFD_STAGE_H

#include "uffd/source.h"
#include "uffd/uffd.h"

/* All zeros is a closed stage. */
struct stage {
	struct span mapping;
	char *unit;
	const struct target *target;
	bool will_move; /* it was last loaded for a move, and so is advised for huge pages */
	bool loaded;	/* it is holding a huge page */
};

/* For a caller that must know in advance that there is room for it. */
int stage_open(struct stage *stage, const struct target *target, bool huge);

/*
 * Supplies @chunk from its source, around any pages that are there already. With @huge, a whole
 * unit arrives as a huge page if the kernel can move one. Returns 0 or a negative errno.
 */
int stage_supply(struct stage *stage, const struct uffd *uffd, const struct attachment *chunk,
		 bool huge);

/* Its two halves. The first is the slow one, and the range need only be registered for the second. */
int stage_load(struct stage *stage, const struct uffd *uffd, const struct attachment *chunk,
	       bool huge);
int stage_deliver(struct stage *stage, const struct uffd *uffd, const struct attachment *chunk);

/* Gives up the stage's pages. The next stage_supply() opens it again. */
void stage_close(struct stage *stage);

#endif
