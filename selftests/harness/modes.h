/* SPDX-License-Identifier: MIT */
/* Runs a fixture's tests in every population mode, as root and as an ordinary user. */
#ifndef SELFTESTS_MODES_H
#define SELFTESTS_MODES_H

#include <fallow/pager.h>

#include "selftests/harness/harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The mode that the pager must run in once it has started: the one asked for, but thread for an
 * ordinary user whom the kernel refuses userfaultfd. Found out without Fallow's help.
 */
enum fallow_pager_mode modes_expected(void);

/* Whether the kernel lets the caller handle faults taken in the kernel. */
bool modes_uffd_permitted(void);

void modes_before_exec(void);

#ifdef __cplusplus
}
#endif

#define MODES_ADD(fixture, name, setting, mode, who)                                               \
	FIXTURE_VARIANT_ADD_WITH(fixture, name, .env = { "FALLOW_PAGER=" setting }, .user = (who), \
				 .before_exec = modes_before_exec)                                 \
	{                                                                                          \
		(mode), (who)                                                                      \
	}

/* Follows FIXTURE(). variant->asked is the value of FALLOW_PAGER, and variant->user who runs. */
#define FIXTURE_MODES(fixture)                                                         \
	FIXTURE_VARIANT(fixture)                                                       \
	{                                                                              \
		enum fallow_pager_mode asked;                                          \
		enum harness_user user;                                                \
	};                                                                             \
	MODES_ADD(fixture, uffd_root, "uffd", FALLOW_PAGER_UFFD, USER_ROOT);           \
	MODES_ADD(fixture, thread_root, "thread", FALLOW_PAGER_THREAD, USER_ROOT);     \
	MODES_ADD(fixture, off_root, "off", FALLOW_PAGER_OFF, USER_ROOT);              \
	MODES_ADD(fixture, uffd_user, "uffd", FALLOW_PAGER_UFFD, USER_ORDINARY);       \
	MODES_ADD(fixture, thread_user, "thread", FALLOW_PAGER_THREAD, USER_ORDINARY); \
	MODES_ADD(fixture, off_user, "off", FALLOW_PAGER_OFF, USER_ORDINARY)

#endif
