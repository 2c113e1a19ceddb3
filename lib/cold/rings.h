/* SPDX-License-Identifier: MIT */
/*
 * A read by io_uring or io_submit() holds its pages with no thread to show for it. Nothing says where such a
 * read goes, or whether there is one, so any ring of the host's is taken to hold every page.
 */
#ifndef FALLOW_COLD_RINGS_H
#define FALLOW_COLD_RINGS_H

#include <stdbool.h>

/* For any thread. Until it is first called no ring matters. */
void rings_mark(void);

/* False once the host has been seen to have no ring, since the mark. */
bool rings_may_hold(void);

void rings_reset_in_child(void);

#endif
