/* SPDX-License-Identifier: MIT */
/*
 * Finds out whether the kernel holds a page: keeps a reference to it without pinning it, as for a
 * read from kernel TLS, FUSE or NFS. Such a page can be moved, but a copy of it would miss what the
 * kernel has yet to write. Nothing can take a new reference to a quarantined page, so one look is
 * enough.
 */
#ifndef FALLOW_COLD_REFCOUNT_H
#define FALLOW_COLD_REFCOUNT_H

#include "base/data/span.h"

/* A way to look that works for this process now, or NULL. */
const struct refcount_method *refcount_choose_method(void);

/*
 * Whether it can be shown that the kernel holds none of @pages. They are small pages at the start
 * of a unit that is registered, empty after them, and not advised against huge pages.
 */
bool refcount_shows_no_holds(const struct refcount_method *method, struct span pages);

#endif
