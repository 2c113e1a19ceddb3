/* SPDX-License-Identifier: MIT */
/* Turns cold pages on if FALLOW_COLD asks for them and the process can have them, or says why not. */
#include "base/clock.h"
#include "base/fork.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/startup.h"
#include "cold/keeper.h"
#include "cold/spill.h"
#include "region/loan.h"
#include "store/codec.h"
#include "store/ring.h"
#include "uffd/mode.h"
#include "uffd/pager.h"

/* With the remedy; or NULL. */
static const char *start_find_obstacle(void)
{
	struct mode_outlook outlook;

	if (settings.pager == SETTINGS_PAGER_OFF || settings.pager == SETTINGS_PAGER_THREAD)
		return "it needs userfaultfd, which FALLOW_PAGER rules out; set that to uffd";
	outlook = fallow_pager_probe();
	if (outlook.uffd_error)
		return "it needs a userfaultfd for kernel faults; run as root, or with CAP_SYS_PTRACE or "
		       "access to /dev/userfaultfd, or set vm.unprivileged_userfaultfd=1";
	if (outlook.mode != FALLOW_PAGER_UFFD)
		return "a seccomp filter might kill on userfaultfd; if it allows that, set FALLOW_PAGER=uffd";
	return outlook.can_move ? NULL : "it needs UFFDIO_MOVE, from Linux 6.8";
}

static void start_prepare(void)
{
	static atomic_flag is_prepared = ATOMIC_FLAG_INIT;
	struct fallow_error error;
	const char *obstacle;

	if (atomic_flag_test_and_set(&is_prepared))
		return;
	obstacle = start_find_obstacle();
	if (!obstacle && codec_load(&error))
		obstacle = error.message;
	if (!obstacle && settings.cold_directory.text)
		ring_load();
	if (obstacle)
		message_warn("FALLOW_COLD is off: %s", obstacle);
	loan_desk.state = obstacle ? LOAN_IMPOSSIBLE : LOAN_UNATTENDED;
}

static void start_mention_directory(void)
{
	static atomic_flag is_mentioned = ATOMIC_FLAG_INIT;

	if (!atomic_flag_test_and_set(&is_mentioned))
		message_warn("ignoring FALLOW_COLD_DIR: it needs FALLOW_COLD too");
}

STARTUP_LAYER static void start_init(void)
{
	static const struct pager_companion keeper = { start_prepare, keeper_start, keeper_stop,
						       spill_complain };
	static const struct pager_companion idle = { start_mention_directory, keeper_start,
						     keeper_stop, NULL };
	static const struct fork_hooks hooks = { keeper_pause, keeper_resume, keeper_enter_child };
	static const struct fork_hooks check = { .child = keeper_check_child };

	if (settings.cold != NEVER) {
		fork_register(FORK_COLD, &hooks);
		fork_register(FORK_COLD_CHILD, &check);
		pager_set_companion(PAGER_KEEPER, &keeper);
	} else if (settings.cold_directory.text) {
		pager_set_companion(PAGER_KEEPER, &idle);
	}
}
