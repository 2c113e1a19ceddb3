/* SPDX-License-Identifier: MIT */
/*
 * The userfaultfd, the ranges registered with it, and the thread that answers their faults.
 * Only the pager's worker calls these, since the descriptor is in its table alone.
 */
#ifndef FALLOW_UFFD_HANDLER_H
#define FALLOW_UFFD_HANDLER_H

#include "uffd/source.h"
#include "uffd/stage.h"

int handler_start(bool huge_pages);
void handler_stop(void);

/* Any thread may ask. It turns false if the kernel stops honouring the descriptor. */
bool handler_is_serving(void);

/* Has missing pages of @span come from @source. @span is whole chunks and overlaps no other. */
int handler_attach(struct span span, const struct page_source *source);

/* Hands @span back to the kernel, if it is still attached. */
void handler_detach(struct span span);

/* Supplies one chunk of an attached range before anything faults on it. */
int handler_supply_ahead(struct stage *stage, const struct page_source *source, struct span chunk);

void handler_reset_in_child(void);

#endif
