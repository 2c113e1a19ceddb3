/* SPDX-License-Identifier: MIT */
/* What the pager's tests share: its figures, and starting it. */
#ifndef SELFTESTS_PAGER_PACE_H
#define SELFTESTS_PAGER_PACE_H

#include "base/data/span.h"
#include "base/kernel/geometry.h"
#include "selftests/harness/heap.h"

/* Like FIXTURE_MODES(), for the modes that have a pager. */
#define FIXTURE_PAGER_MODES(fixture)                                               \
	FIXTURE_VARIANT(fixture)                                                   \
	{                                                                          \
		enum fallow_pager_mode asked;                                      \
		enum harness_user user;                                            \
	};                                                                         \
	MODES_ADD(fixture, faults_root, "faults", FALLOW_PAGER_FAULTS, USER_ROOT); \
	MODES_ADD(fixture, uffd_user, "uffd", FALLOW_PAGER_UFFD, USER_ORDINARY);   \
	MODES_ADD(fixture, uffd_root, "uffd", FALLOW_PAGER_UFFD, USER_ROOT);       \
	MODES_ADD(fixture, thread_root, "thread", FALLOW_PAGER_THREAD, USER_ROOT); \
	MODES_ADD(fixture, thread_user, "thread", FALLOW_PAGER_THREAD, USER_ORDINARY)

/* Bytes that the pager has supplied, in whatever way. */
size_t pace_supplied(void);

/* Starts the pager, and forbids it to stand aside for other work. */
void pace_start(void);

#endif
