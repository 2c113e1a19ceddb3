/* SPDX-License-Identifier: MIT */
/*
 * Holds: references that the kernel keeps to a page without pinning it, as for a read from kernel TLS, FUSE
 * or NFS. Such a page can be moved, but a copy of it would miss what the kernel has yet to write. Once a page
 * is in a shadow nothing can take a new hold on it, so it is enough to look once.
 */
#ifndef FALLOW_COLD_HOLDS_H
#define FALLOW_COLD_HOLDS_H

#include "base/data/span.h"

struct holds_check;

/* A way to look that works for this process now, or NULL. */
const struct holds_check *holds_choose_check(void);

/* Says once that there was none. The keeper itself cannot format a message. */
void holds_complain(void);

/*
 * Whether it can be shown that the kernel holds none of @pages. They are small ones, and start a unit that
 * is registered, empty after them, and not advised against huge pages.
 */
bool holds_are_absent(const struct holds_check *check, struct span pages);

#endif
