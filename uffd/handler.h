/* SPDX-License-Identifier: MIT */
/*
 * A userfaultfd, the ranges of zeros registered with it, and the thread that answers their faults.
 * Only its crew's thread calls these: the descriptor is in the supervisor's table alone.
 */
#ifndef FALLOW_UFFD_HANDLER_H
#define FALLOW_UFFD_HANDLER_H

#include "base/threads/lock.h"
#include "service/thread.h"
#include "uffd/stage.h"

#define HANDLER_RANGES_MAX 192

/* All zeros is one that has not been started. */
struct handler {
	struct service_thread thread;
	struct uffd uffd;
	int stop_event;
	_Atomic unsigned int stopping;
	bool started;
	bool huge_pages;
	_Atomic bool serving;
	_Atomic bool has_given_up;
	struct stage stage;

	/* The crew's thread holds this while it supplies the chunk at @ahead. */
	struct lock ahead_lock;
	char *_Atomic ahead;

	struct lock ranges_lock;
	size_t range_count;
	struct attachment ranges[HANDLER_RANGES_MAX];
};

int handler_start(struct handler *handler, bool huge_pages);
void handler_stop(struct handler *handler);

/* Any thread may ask whether the kernel has stopped honouring the descriptor. */
bool handler_has_given_up(const struct handler *handler);

/* Takes on a range of zeros, which is whole units and overlaps no other. */
int handler_attach(struct handler *handler, const struct attachment *range);

/* Ends one handler_attach(), and hands @span back to the kernel. */
void handler_detach(struct handler *handler, struct span span);

/* Supplies one unit of an attached range before anything faults on it. */
int handler_supply_ahead(struct handler *handler, struct stage *stage,
			 const struct attachment *chunk);

void handler_reset_in_child(struct handler *handler);

#endif
