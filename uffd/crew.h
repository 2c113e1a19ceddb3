/* SPDX-License-Identifier: MIT */
/*
 * Crews: a queue of fills with its staging pages, a fault handler, and the thread that works them.
 * The worker is the first crew's thread. On a machine with several nodes it starts another crew on
 * each node that memory is filled for. Only the worker calls these.
 */
#ifndef FALLOW_UFFD_CREW_H
#define FALLOW_UFFD_CREW_H

#include "uffd/handler.h"
#include "uffd/mailbox.h"
#include "uffd/mover.h"

/* Prepares the worker's own crew. */
void crews_init(bool huge_pages);

/* Has that crew and every later one work in uffd or faults mode. Otherwise they use madvise(). */
int crews_start(enum fallow_pager_mode mode);

/* The first crew's. Any thread may ask whether it has given up. */
const struct mover *crews_mover(void);
struct handler *crews_handler(void);

/* Hands a REQUEST_FILL to the crew for its target, if there is memory to spare. */
void crews_fill(const struct request *request);
void crews_forget(struct span span);

/* Fills one unit for the worker's own crew. Returns false if there was none. */
bool crews_step(void);
uint64_t crews_nap_end(void);

void crews_stop(void);
void crews_reset_in_child(void);

#endif
