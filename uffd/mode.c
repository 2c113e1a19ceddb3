/* SPDX-License-Identifier: MIT */
/* Chooses the population mode. */
#include "uffd/mode.h"

#include <string.h>
#include <sys/prctl.h>

#include "base/geometry.h"
#include "base/message.h"
#include "base/seccomp.h"
#include "base/settings.h"
#include "base/sys.h"
#include "base/thp.h"
#include "uffd/pager.h"
#include "uffd/uffd.h"

struct mode_choice mode_allowed(void)
{
	if (settings.pager == SETTINGS_PAGER_OFF)
		return (struct mode_choice){ FALLOW_PAGER_OFF, "FALLOW_PAGER is off" };
	if (seccomp_has_tightened())
		return (struct mode_choice){ FALLOW_PAGER_OFF,
					     "a seccomp filter arrived after the program started" };
	if (settings.pager == SETTINGS_PAGER_THREAD)
		return (struct mode_choice){ FALLOW_PAGER_THREAD, "FALLOW_PAGER is thread" };
	if (settings.pager == SETTINGS_PAGER_AUTO && seccomp_is_active())
		return (struct mode_choice){ FALLOW_PAGER_THREAD,
					     "a seccomp filter might kill on userfaultfd" };
	return (struct mode_choice){ FALLOW_PAGER_UFFD, "this process may handle kernel faults" };
}

struct mode_choice mode_after_refusal(int error)
{
	const char *reason = "setting up userfaultfd failed";

	if (error == -EPERM || error == -EACCES)
		reason = "this process may not handle kernel faults";
	if (error == -ENOSYS)
		reason = "the kernel lacks userfaultfd or close_range";
	return (struct mode_choice){ FALLOW_PAGER_THREAD, reason };
}

bool mode_has_huge_pages(void)
{
	/* Any other nonzero answer disables only the huge pages that nobody asked for. */
	if (!settings.huge_pages || sys_call(SYS_prctl, PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1)
		return false;
	/* A sandbox may hide /sys. Asking for huge pages in vain does no harm. */
	return strcmp(fallow_thp_read(THP_DIRECTORY).word, "never") != 0;
}

static struct mode_outlook mode_probe(void)
{
	struct mode_outlook probe = { .seccomp = seccomp_is_active() };
	struct mode_choice choice = mode_allowed();
	struct uffd uffd;

	if (choice.mode == FALLOW_PAGER_UFFD) {
		probe.uffd_error = -uffd_open(&uffd);
		if (probe.uffd_error) {
			choice = mode_after_refusal(-probe.uffd_error);
		} else {
			probe.can_move = uffd.can_move;
			sys_close(uffd.descriptor);
		}
	}
	probe.mode = choice.mode;
	probe.reason = choice.reason;
	probe.huge_page_size = mode_has_huge_pages() ? geometry_huge_page() : 0;
	return probe;
}

void fallow_announce(void)
{
	static atomic_flag announced = ATOMIC_FLAG_INIT;
	struct mode_outlook outlook;

	if (atomic_flag_test_and_set(&announced))
		return;
	settings_complain();
	if (settings.pager != SETTINGS_PAGER_UFFD)
		return;
	outlook = mode_probe();
	if (outlook.uffd_error)
		message_warn("FALLOW_PAGER=uffd: %s (%s); using thread mode", outlook.reason,
			     message_error(-outlook.uffd_error));
}

struct mode_outlook fallow_pager_probe(void)
{
	fallow_announce();
	return mode_probe();
}

const char *fallow_pager_mode_name(enum fallow_pager_mode mode)
{
	switch (mode) {
	case FALLOW_PAGER_OFF:
		return "off";
	case FALLOW_PAGER_THREAD:
		return "thread";
	case FALLOW_PAGER_UFFD:
		return "uffd";
	}
	return NULL;
}
