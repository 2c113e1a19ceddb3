// SPDX-License-Identifier: MIT
/* Notices forks, raw ones too: each write-protects a page that is kept for the purpose. */
#include "cold/sharing.h"

#include <sys/resource.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/threads/atomic.h"
#include "base/threads/role.h"
#include "cold/calls.h"
#include "cold/rings.h"

static _Atomic char *canary;
static _Atomic bool has_forked;

void sharing_init(void)
{
	struct span page = { .size = geometry_page() };

	if (sys_map(&page, SYS_PLACE_ANYWHERE))
		return;
	/* In a huge page, a write to a neighbour would make it writable. */
	sys_advise(page, MADV_NOHUGEPAGE);
	canary = (_Atomic char *)page.start;
	*canary = 1;
}

/* A thread that is alone has no call under way, so the keeper need not look for one. */
void sharing_note_fork(void)
{
	has_forked = true;
	if (canary && role_host_is_alone())
		*canary = 1;
}

/* A fault with another cause passes for a fork, which does no harm. */
static bool sharing_canary_faults(void)
{
	struct rusage before = { 0 }, after = { 0 };

	if (sys_call(SYS_getrusage, RUSAGE_THREAD, &before))
		return true;
	*canary = 1;
	return sys_call(SYS_getrusage, RUSAGE_THREAD, &after) ||
	       after.ru_minflt + after.ru_majflt != before.ru_minflt + before.ru_majflt;
}

static bool sharing_notices_fork(void)
{
	if (!canary || !sharing_canary_faults())
		return false;
	has_forked = true;
	calls_mark();
	rings_mark();
	return true;
}

bool sharing_has_begun(void)
{
	sharing_notices_fork();
	return has_forked;
}

bool sharing_may_claim(struct span pages)
{
	/* Looking at the threads takes long enough for another fork, so the canary has the last word. */
	return canary && sharing_has_begun() && !rings_may_hold() && !calls_may_hold(pages) &&
	       !sharing_notices_fork();
}
