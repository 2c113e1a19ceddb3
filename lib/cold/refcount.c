// SPDX-License-Identifier: MIT
/*
 * No call reports a page's references, but collapsing and migrating both refuse a page that has too many.
 * Neither promises that, so each is first tried on a page that is known to be held.
 */
#include "cold/refcount.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "base/files/io.h"
#include "base/kernel/dispose.h"
#include "base/kernel/seccomp.h"
#include "cold/cow.h"
#include "cold/presence.h"
#include "cold/registration.h"
#include "numa/nodes.h"

/* What PR_GET_THP_DISABLE gives if not even MADV_COLLAPSE is allowed. */
#define HUGE_PAGES_DISABLED 1

enum refcount_answer {
	REFCOUNT_UNKNOWN,
	REFCOUNT_NOT_HELD,
	REFCOUNT_HELD,
};

struct refcount_method {
	enum refcount_answer (*look)(struct span pages);
	enum refcount_answer trial; /* its answer for a page that was known to be held */
};

/*
 * The kernel inspects the pages in order before it collapses any, and gives up at the first hole in a
 * registered range. So nothing is allocated or copied, and the error tells how far it got.
 */
static enum refcount_answer refcount_look_by_collapsing(struct span pages)
{
	const long result = sys_call(SYS_madvise, pages.start, geometry_unit(), MADV_COLLAPSE);

	return result == -EBUSY	 ? REFCOUNT_NOT_HELD :
	       result == -EAGAIN ? REFCOUNT_HELD :
				   REFCOUNT_UNKNOWN;
}

/*
 * mbind() migrates the pages whose nodes are not in the mask as it is written. A relative mask counts round
 * and round the allowed nodes, so a number beyond them all can stand for the node that @page is on.
 */
static bool refcount_disguise_node(char *page, struct nodes *mask)
{
	struct nodes allowed = { 0 };
	int node = 0, alias = 0, last = 0;

	if (sys_call(SYS_get_mempolicy, NULL, allowed.words, NODES_MAX + 1UL, NULL,
		     (long)MPOL_F_MEMS_ALLOWED) ||
	    sys_call(SYS_get_mempolicy, &node, NULL, 0UL, page, (long)(MPOL_F_NODE | MPOL_F_ADDR)))
		return false;
	nodes_for_each(member, &allowed) {
		alias += member < node;
		last = member;
	}
	while (alias <= last || alias == node)
		alias += (int)nodes_count(&allowed);
	if (alias < NODES_MAX)
		nodes_add(mask, alias);
	return alias < NODES_MAX;
}

static enum refcount_answer refcount_look_by_migrating(struct span pages)
{
	struct nodes mask = { 0 };
	long result;

	if (!refcount_disguise_node(pages.start, &mask))
		return REFCOUNT_UNKNOWN;
	result = sys_call(SYS_mbind, pages.start, pages.size,
			  (long)(MPOL_PREFERRED | MPOL_F_RELATIVE_NODES), mask.words,
			  NODES_MAX + 1UL, (long)(MPOL_MF_MOVE | MPOL_MF_STRICT));
	return !result ? REFCOUNT_NOT_HELD : result == -EIO ? REFCOUNT_HELD : REFCOUNT_UNKNOWN;
}

static struct refcount_method collapsing = { refcount_look_by_collapsing, REFCOUNT_UNKNOWN };
static struct refcount_method migrating = { refcount_look_by_migrating, REFCOUNT_UNKNOWN };

/* A pipe holds the pages that are spliced into it. */
static enum refcount_answer refcount_look_while_holding(const struct refcount_method *method,
							struct span page)
{
	const struct iovec vector = { page.start, page.size };
	enum refcount_answer answer = REFCOUNT_UNKNOWN;
	int ends[2];

	if (sys_call(SYS_pipe2, ends, O_CLOEXEC))
		return answer;
	if (sys_call(SYS_vmsplice, ends[1], &vector, 1UL, SPLICE_F_NONBLOCK) == (long)page.size)
		answer = method->look(page);
	io_close(ends[0]);
	io_close(ends[1]);
	return answer;
}

static enum refcount_answer refcount_try(const struct refcount_method *method)
{
	struct span unit = { .size = geometry_unit() }, page;
	enum refcount_answer answer = REFCOUNT_UNKNOWN;
	size_t done;

	if (sys_map(&unit, SYS_PLACE_ANYWHERE))
		return answer;
	page = (struct span){ unit.start, geometry_page() };
	/* It is emptied, since mlockall() fills it. A plain write might then get a huge page. */
	if (!sys_advise(unit, MADV_DONTFORK) && !sys_advise(unit, MADV_DONTNEED_LOCKED) &&
	    !uffd_register(&registration.faults.spare, unit) &&
	    !uffd_zero(&registration.faults.spare, page, &done) &&
	    !sys_advise(page, MADV_POPULATE_WRITE))
		answer = refcount_look_while_holding(method, page);
	/* Nobody reads the spare's messages, so this is what wakes a thread that has faulted here. */
	uffd_unregister(&registration.faults.spare, unit);
	dispose(unit);
	return answer;
}

static bool refcount_is_proven(struct refcount_method *method)
{
	if (method->trial == REFCOUNT_UNKNOWN)
		method->trial = refcount_try(method);
	return method->trial == REFCOUNT_HELD;
}

const struct refcount_method *refcount_choose_method(void)
{
	const bool may_collapse =
		sys_call(SYS_prctl, PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L) != HUGE_PAGES_DISABLED;

	/* A filter might kill on mbind(), or on the calls of a trial. */
	if (seccomp_is_active())
		return may_collapse && collapsing.trial != REFCOUNT_NOT_HELD ? &collapsing : NULL;
	if (may_collapse && refcount_is_proven(&collapsing))
		return &collapsing;
	return refcount_is_proven(&migrating) ? &migrating : NULL;
}

/* Both methods skip a page that is swapped out, and collapsing stops at the page of zeros. */
static bool refcount_saw_all(struct span pages)
{
	struct presence presence;

	if (presence_read(&presence, pages.start))
		return false;
	for_each_cluster(index) {
		if (presence.own.of[index] !=
		    pageset_within(pages, pages.start + index * cluster_size()))
			return false;
	}
	return true;
}

bool refcount_shows_no_holds(const struct refcount_method *method, struct span pages)
{
	ASSERT(pages.size && pages.size < geometry_unit());
	ASSERT(method->trial != REFCOUNT_NOT_HELD);
	/* Only the page map would show a page of zeros. */
	if (!presence_is_exact())
		cow_touch(pages);
	return method->look(pages) == REFCOUNT_NOT_HELD && refcount_saw_all(pages);
}
