/* SPDX-License-Identifier: MIT */
/* What the pager's tests share: its figures, and starting it on a machine where it can help. */
#ifndef SELFTESTS_PAGER_PACE_H
#define SELFTESTS_PAGER_PACE_H

#include "base/geometry.h"
#include "base/span.h"
#include "selftests/harness/heap.h"

/* Like FIXTURE_MODES(), for the modes that have a pager. */
#define FIXTURE_PAGER_MODES(fixture)                                               \
	FIXTURE_VARIANT(fixture)                                                   \
	{                                                                          \
		enum fallow_pager_mode asked;                                      \
		enum harness_user user;                                            \
	};                                                                         \
	MODES_ADD(fixture, uffd_root, "uffd", FALLOW_PAGER_UFFD, USER_ROOT);       \
	MODES_ADD(fixture, thread_root, "thread", FALLOW_PAGER_THREAD, USER_ROOT); \
	MODES_ADD(fixture, thread_user, "thread", FALLOW_PAGER_THREAD, USER_ORDINARY)

/* Bytes that the pager has supplied, in whatever way. */
size_t pace_supplied(void);

/* Starts the pager. Skips the test if there is no second CPU for it. */
void pace_start(void);

/* Whether the pager would run ahead of this thread now. */
bool pace_has_time(void);

#endif
