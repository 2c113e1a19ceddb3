/* SPDX-License-Identifier: MIT */
/*
 * The fault service: a userfaultfd, and a thread that reads its messages and hands them to a page
 * source. Each source runs as many of these as it needs. Nothing here takes a lock or allocates.
 */
#ifndef FALLOW_UFFD_FAULTS_H
#define FALLOW_UFFD_FAULTS_H

#include "base/counters.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "service/thread.h"
#include "uffd/read_ahead.h"
#include "uffd/retry.h"
#include "uffd/uffd.h"

struct fault_service;

/* The operations run on the service's thread. The first two are required. */
struct page_source {
	/* Supplies @page. After a negative errno the thread that touched it is made to fault again. */
	int (*fault)(struct fault_service *faults, struct span page);
	/* Accounts for a fault at @address that was answered @taken nanoseconds after it was read. */
	void (*answered)(const char *address, uint64_t taken);
	/* Records a discard, unmapping or remapping. It needs a UFFD_WITH_CHANGES. */
	void (*changed)(struct fault_service *faults, const struct uffd_message *message);
	/* Does work that must go ahead of any message. */
	void (*urgent)(struct fault_service *faults);
	/* While no message waits: supplies the next part of a window. */
	void (*read_ahead)(struct fault_service *faults, struct read_ahead_stream *stream);
	/* When no window is left either. Returns when to call it again, which is not NEVER. */
	uint64_t (*idle)(struct fault_service *faults);
	/* When retries run out: aborts, or clears the count. Without it faults_serve() returns. */
	void (*fail)(struct fault_service *faults, int error);
	enum retry_limit retry_limit;
	enum counter counter; /* of faults */
};

struct fault_service {
	struct service_thread thread; /* which the source starts, and which calls faults_serve() */
	pid_t deputy;		      /* another thread that is doing its work; or 0 */
	const struct page_source *source;
	struct uffd uffd;
	struct uffd spare; /* with @source->changed; see faults_copy() */
	int extra_fd;	   /* also ends a sleep when it is readable, unless it is negative */
	struct read_ahead read_ahead;
	struct span unanswered; /* around the faults that failed, whose threads still sleep */
	unsigned int failures;	/* in a row, to supply a page that is awaited */
	unsigned int read_failures;
	int error;	    /* once retries have run out */
	uint64_t looked_at; /* a fault may have been waiting unread since then */
	char *_Atomic wake_page;
	_Atomic bool was_woken;
	_Atomic bool is_stopping;
	bool is_changing_hands; /* set by an operation, to make faults_serve() return */
};

/* Returns 0 or a negative errno. Even after a failure, faults_close() must follow. */
int faults_open(struct fault_service *faults, const struct page_source *source,
		enum uffd_kind kind);
int faults_open_through(int device, struct fault_service *faults, const struct page_source *source,
			enum uffd_kind kind);

/* Closes the fds, which releases every thread that waits. The thread calls it before it ends. */
void faults_close(struct fault_service *faults);

/* Runs the source until faults_stop() or a change of hands, and returns 0; or until retries run out. */
int faults_serve(struct fault_service *faults);

/* Handles one message, for an operation that takes long. Returns false if there was nothing to do. */
bool faults_step(struct fault_service *faults);

/* Takes the result of each try at something that a thread awaits, and applies the retry policy. */
void faults_note_try(struct fault_service *faults, int result);

/* For any other thread: makes the loop take another turn. Returns 0 or a negative errno. */
int faults_wake(struct fault_service *faults);

/* Ends and joins the thread. The second also unmaps the wake page, so no faults_wake() may race. */
void faults_stop(struct fault_service *faults);
void faults_destroy(struct fault_service *faults);

/* uffd_copy(), or uffd_zero() if @from is NULL, despite unread changes. It may wake nobody. */
int faults_copy(const struct fault_service *faults, struct span to, char *from, size_t *done);

/* An @answered operation for sources whose faults count as the pager's. */
void faults_time_as_pager(const char *address, uint64_t taken);

void faults_check(const struct fault_service *faults);

#define faults_assert_own_thread(faults) \
	ASSERT(((faults)->deputy ?: (faults)->thread.id) == sys_call(SYS_gettid))

#endif
