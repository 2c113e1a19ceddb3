/* SPDX-License-Identifier: MIT */
/*
 * A server: a pager thread that supplies one range from a source that only it can read, for as long as
 * the range lasts. Unlike the handler it makes do with a user-mode-only userfaultfd, and then a system
 * call that meets a missing page fails.
 */
#ifndef FALLOW_UFFD_SERVER_H
#define FALLOW_UFFD_SERVER_H

#include "base/data/list.h"
#include "base/kernel/descriptor.h"
#include "base/threads/atomic.h"
#include "service/thread.h"
#include "uffd/stage.h"

#define CHUNK_PAGES_MAX 16

struct server {
	/* The owner sets these. The page after the range is the server's too, and neither is accessible. */
	struct attachment range;
	_Atomic bool *supplied; /* for each chunk, and set before any of it is there */
	struct descriptor file; /* which the thread has under the same number */
	int (*open_source)(struct server *server); /* both on the thread */
	void (*close_source)(struct server *server);

	/* For the source: it is likely to be asked next for the chunks up to this one. */
	size_t horizon;

	struct service_thread thread;
	struct uffd uffd;
	bool huge_pages;
	struct stage small_stage;
	struct stage huge_stage;
	size_t next_ahead;
	size_t end_ahead;
	_Atomic unsigned int has_started;
	int start_result;
	_Atomic bool is_stopping;

	/* See servers.c. */
	struct list link;
	unsigned int generation;
	const char *_Atomic finished_because;
};

/* Starts its thread, and makes the range accessible. */
int server_start(struct server *server);

/* For a child that can have no thread: writes all that is missing from the calling one, or aborts. */
void server_supply_here(struct server *server);

/* What is still missing reads as zeros afterwards. */
void server_stop(struct server *server);

#endif
