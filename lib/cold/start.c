/* SPDX-License-Identifier: MIT */
/* Turns cold pages on if FALLOW_COLD asks for them and the process can have them, or says why not. */
#include "base/kernel/clock.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "cold/holds.h"
#include "cold/keeper.h"
#include "cold/sharing.h"
#include "cold/spill.h"
#include "region/adoption.h"
#include "service/service.h"
#include "store/codec.h"
#include "store/ring.h"
#include "uffd/mode.h"

/* With the remedy; or NULL. */
static const char *start_find_obstacle(void)
{
	struct mode_outlook outlook;

	if (settings.pager == SETTINGS_PAGER_OFF || settings.pager == SETTINGS_PAGER_THREAD)
		return "it needs userfaultfd, which FALLOW_PAGER rules out; set that to uffd";
	outlook = fallow_pager_probe();
	if (outlook.faults_error)
		return "it needs a userfaultfd for kernel faults; run as root, or with CAP_SYS_PTRACE or "
		       "access to /dev/userfaultfd, or set vm.unprivileged_userfaultfd=1";
	if (outlook.uffd_error)
		return "it needs UFFDIO_MOVE, from Linux 6.8";
	if (!outlook.can_move)
		return "a seccomp filter might kill on userfaultfd; if it allows that, set FALLOW_PAGER=uffd";
	return NULL;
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
	adoption_desk.state = obstacle ? ADOPTION_IMPOSSIBLE : ADOPTION_UNATTENDED;
}

static void start_mention_directory(void)
{
	static atomic_flag is_mentioned = ATOMIC_FLAG_INIT;

	if (!atomic_flag_test_and_set(&is_mentioned))
		message_warn("ignoring FALLOW_COLD_DIR: it needs FALLOW_COLD too");
}

static enum service_need start_need(void)
{
	const enum adoption_state state = adoption_desk.state;

	return service_is_open() && (state == ADOPTION_UNATTENDED || state == ADOPTION_ATTENDED) ?
		       SERVICE_RESIDENT :
		       SERVICE_IDLE;
}

static uint64_t start_tend(void)
{
	if (service_is_open())
		keeper_tend();
	spill_complain();
	holds_complain();
	return NEVER;
}

static void start_recover(enum fork_kind kind)
{
	(void)kind;
	keeper_enter_child();
}

static void start_check_child(enum fork_kind kind)
{
	(void)kind;
	keeper_check_child();
}

STARTUP_LAYER static void start_init(void)
{
	static const struct service_client keeper = { .prepare = start_prepare,
						      .need = start_need,
						      .tend = start_tend,
						      .stop = keeper_stop };
	static const struct service_client idle = { .prepare = start_mention_directory,
						    .need = start_need };
	static const struct fork_hooks hooks = { .prepare = keeper_pause,
						 .parent = keeper_resume,
						 .recover = start_recover,
						 .child = keeper_resume };
	static const struct fork_hooks check = { .recover = start_check_child };

	if (settings.cold != NEVER) {
		sharing_init();
		fork_register(FORK_COLD, &hooks);
		fork_register(FORK_COLD_CHILD, &check);
		service_register(SERVICE_COLD, &keeper);
	} else if (settings.cold_directory.text) {
		service_register(SERVICE_COLD, &idle);
	}
}
