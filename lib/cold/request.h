/* SPDX-License-Identifier: MIT */
/* What the host's threads ask of the cold service. A thread that asks holds cold_ranges_lock, and lends it meanwhile. */
#ifndef FALLOW_COLD_REQUEST_H
#define FALLOW_COLD_REQUEST_H

#include "base/kernel/syscall.h"
#include "cold/range.h"

enum cold_request_kind {
	COLD_REQUEST_RELEASE, /* restore and release the ranges that overlap @span */
	COLD_REQUEST_BEGIN_FORK,
	COLD_REQUEST_CATCH_UP, /* only finish with the messages that it has read */
	COLD_REQUEST_SETTLE, /* wait a while for any that are still to come; -EAGAIN if they do not */
	COLD_REQUEST_END_FORK,
	COLD_REQUEST_FOLLOW, /* make the system call that has just changed the caller's credentials */
};

struct cold_request {
	enum cold_request_kind kind;
	struct span span;
	long number;
	long arguments[SYS_ARGUMENTS_MAX];
};

/* For the lock's holder: whether there is a service to ask. It stays so, and its ranges may be read, until the lock is released. */
bool cold_request_is_possible(void);

/* Returns the answer, which is negative on failure. */
long cold_request_make(struct cold_request request);

/* Takes the lock, with signals blocked. A handler that has interrupted its holder gets false, and must not release it. */
bool cold_request_lock(uint64_t *signals_before);
void cold_request_unlock(uint64_t signals_before);

/* How many threads have asked that no page be taken for now. The first returns once none will be. */
extern _Atomic unsigned int cold_request_holds;
void cold_request_hold(void);
void cold_request_end_hold(void);

/* Whether a request of this kind awaits its answer. */
bool cold_request_is_waiting(enum cold_request_kind kind);

/* For the service. The last fails while a host's thread has the lock. */
void cold_request_open(void);
void cold_request_answer(long (*meet)(const struct cold_request *request));
bool cold_request_try_to_close(void);

void cold_request_reset_in_child(void);

#endif
