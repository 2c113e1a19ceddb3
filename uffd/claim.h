/* SPDX-License-Identifier: MIT */
/*
 * Claims: where a handler may yet supply zeros or unregister. The kernel lets one userfaultfd fill another's
 * range, and before Linux 6.17 unregister it too. So whoever takes pages from regions must register through here.
 */
#ifndef FALLOW_UFFD_CLAIM_H
#define FALLOW_UFFD_CLAIM_H

#include "uffd/uffd.h"

/* Claims may overlap. Returns 0 or -ENOSPC. */
int claim_make(struct span span);
void claim_drop(struct span span);

/* As uffd_register(), but -EAGAIN if any of @span is claimed. It waits for no lock. */
int claim_register_if_free(const struct uffd *uffd, struct span span);

/*
 * A handler that releases a single page splits its unit's mapping, which must not happen to a unit that is
 * being remapped. Each takes this first. Neither waits for it, and false means that it is taken.
 */
bool claim_mappings(void);
void claim_drop_mappings(void);

void claims_reset_in_child(void);

#endif
