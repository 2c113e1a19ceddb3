/* SPDX-License-Identifier: MIT */
/* Chooses the population mode. */
#include "uffd/mode.h"

#include <string.h>
#include <sys/prctl.h>

#include "base/kernel/geometry.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/kernel/thp.h"
#include "base/message.h"
#include "base/settings.h"
#include "uffd/uffd.h"

static struct mode_choice mode_allowed(void)
{
	if (settings.pager == SETTINGS_PAGER_OFF)
		return MODE_TURNED_OFF;
	if (seccomp_has_tightened())
		return (struct mode_choice){ FALLOW_PAGER_OFF, SECCOMP_OBSTACLE };
	if (settings.pager == SETTINGS_PAGER_THREAD)
		return (struct mode_choice){ FALLOW_PAGER_THREAD, "FALLOW_PAGER is thread" };
	if (settings.pager == SETTINGS_PAGER_FAULTS)
		return (struct mode_choice){ FALLOW_PAGER_FAULTS, "FALLOW_PAGER is faults" };
	if (!uffd_is_allowed())
		return (struct mode_choice){ FALLOW_PAGER_THREAD,
					     "a seccomp filter might kill on userfaultfd" };
	return (struct mode_choice){ FALLOW_PAGER_UFFD, "userfaultfd can move pages" };
}

/* What is left to try when setting up @mode has failed with @error. */
static struct mode_choice mode_after_refusal(enum fallow_pager_mode mode, int error)
{
	const bool is_forbidden = error == -EPERM || error == -EACCES;
	const char *reason = "setting up userfaultfd failed";

	if (mode == FALLOW_PAGER_FAULTS)
		return (struct mode_choice){ FALLOW_PAGER_UFFD,
					     is_forbidden ?
						     "this process may not handle kernel faults" :
						     "setting up the fault handler failed" };
	if (is_forbidden)
		reason = "this process may not use userfaultfd";
	if (error == -EINVAL)
		reason = "the kernel's userfaultfd cannot move pages";
	if (error == -ENOSYS)
		reason = "the kernel lacks userfaultfd or close_range";
	return (struct mode_choice){ FALLOW_PAGER_THREAD, reason };
}

struct mode_choice mode_choose(int (*set_up)(enum fallow_pager_mode mode))
{
	struct mode_choice choice = mode_allowed();

	for (int error; choice.mode >= FALLOW_PAGER_UFFD && (error = set_up(choice.mode));)
		choice = mode_after_refusal(choice.mode, error);
	return choice;
}

bool mode_has_huge_pages(void)
{
	/* Any other nonzero answer disables only the huge pages that nobody asked for. */
	if (!settings.huge_pages || sys_call(SYS_prctl, PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1)
		return false;
	/* A sandbox may hide /sys. Asking for huge pages in vain does no harm. */
	return strcmp(fallow_thp_read(THP_DIRECTORY).word, "never") != 0;
}

static int mode_try(enum fallow_pager_mode mode)
{
	struct uffd uffd;
	const int error =
		uffd_open(&uffd, mode == FALLOW_PAGER_FAULTS ? UFFD_ALL_FAULTS : UFFD_FOR_MOVING);

	uffd_close(&uffd);
	return error;
}

void fallow_announce(void)
{
	static atomic_flag announced = ATOMIC_FLAG_INIT;
	const enum fallow_pager_mode asked =
		settings.pager == SETTINGS_PAGER_FAULTS ? FALLOW_PAGER_FAULTS : FALLOW_PAGER_UFFD;
	struct mode_choice choice;

	if (atomic_flag_test_and_set(&announced))
		return;
	settings_complain();
	if (settings.pager != SETTINGS_PAGER_UFFD && settings.pager != SETTINGS_PAGER_FAULTS)
		return;
	choice = mode_choose(mode_try);
	if (choice.mode != asked && choice.mode != FALLOW_PAGER_OFF)
		message_warn("FALLOW_PAGER=%s: %s (%s); using %s mode",
			     fallow_pager_mode_name(asked), choice.reason,
			     message_error(mode_try(asked)), fallow_pager_mode_name(choice.mode));
}

struct mode_outlook fallow_pager_probe(void)
{
	struct mode_outlook outlook = { .seccomp = seccomp_is_active() };
	struct mode_choice choice;

	fallow_announce();
	choice = mode_choose(mode_try);
	outlook.mode = choice.mode;
	outlook.reason = choice.reason;
	outlook.huge_page_size = mode_has_huge_pages() ? geometry_huge_page() : 0;
	if (mode_allowed().mode >= FALLOW_PAGER_UFFD) {
		outlook.uffd_error = -mode_try(FALLOW_PAGER_UFFD);
		outlook.faults_error = -mode_try(FALLOW_PAGER_FAULTS);
		outlook.can_move = !outlook.uffd_error;
	}
	return outlook;
}

const char *fallow_pager_mode_name(enum fallow_pager_mode mode)
{
	static const char *const names[] = { [FALLOW_PAGER_OFF] = "off",
					     [FALLOW_PAGER_THREAD] = "thread",
					     [FALLOW_PAGER_UFFD] = "uffd",
					     [FALLOW_PAGER_FAULTS] = "faults" };

	return (size_t)mode < ARRAY_SIZE(names) ? names[mode] : NULL;
}
