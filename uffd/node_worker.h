/* SPDX-License-Identifier: MIT */
/*
 * Routes fills to the thread for their node. The pager's own thread works the default queue. On a
 * machine with several nodes it starts a node worker on each that is filled for. Only it calls these.
 */
#ifndef FALLOW_UFFD_NODE_WORKER_H
#define FALLOW_UFFD_NODE_WORKER_H

#include <fallow/pager.h>

#include "uffd/fill.h"

extern struct fill_queue node_worker_default_queue;

/* Makes every queue work in uffd or faults mode. Otherwise they use madvise(). */
int node_worker_set_mode(enum fallow_pager_mode mode, bool huge_pages);

/* Hands on a REQUEST_FILL, if there is memory to spare. */
void node_worker_fill(const struct request *request);
void node_worker_forget(struct span span);

void node_worker_stop_all(void);
void node_worker_reset_in_child(void);

/* @mode is the one in which the pager has started. */
void node_worker_check(enum fallow_pager_mode mode);

#endif
