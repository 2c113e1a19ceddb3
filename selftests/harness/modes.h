/* SPDX-License-Identifier: MIT */
/* Runs a fixture's tests in every population mode, as root and as an ordinary user. */
#ifndef SELFTESTS_MODES_H
#define SELFTESTS_MODES_H

#include <fallow/pager.h>

#include "selftests/harness/harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As FALLOW_PAGER spells them. Any other name, or NULL, stands for what auto tries first. */
const char *modes_name(enum fallow_pager_mode mode);
enum fallow_pager_mode modes_named(const char *name);

/* The mode that the caller gets for asking, found out without Fallow's help. */
enum fallow_pager_mode modes_granted(enum fallow_pager_mode asked);

/* That for FALLOW_PAGER, as the test began: what the pager must run in once it has started. */
enum fallow_pager_mode modes_expected(void);

/* Whether the caller may have a userfaultfd, handle faults taken in the kernel, and move pages. */
bool modes_userfaultfd_permitted(void);
bool modes_faults_permitted(void);
bool modes_moves_permitted(void);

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
	MODES_ADD(fixture, faults_root, "faults", FALLOW_PAGER_FAULTS, USER_ROOT);     \
	MODES_ADD(fixture, uffd_root, "uffd", FALLOW_PAGER_UFFD, USER_ROOT);           \
	MODES_ADD(fixture, thread_root, "thread", FALLOW_PAGER_THREAD, USER_ROOT);     \
	MODES_ADD(fixture, off_root, "off", FALLOW_PAGER_OFF, USER_ROOT);              \
	MODES_ADD(fixture, uffd_user, "uffd", FALLOW_PAGER_UFFD, USER_ORDINARY);       \
	MODES_ADD(fixture, thread_user, "thread", FALLOW_PAGER_THREAD, USER_ORDINARY); \
	MODES_ADD(fixture, off_user, "off", FALLOW_PAGER_OFF, USER_ORDINARY)

#endif
