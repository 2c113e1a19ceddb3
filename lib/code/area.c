/* SPDX-License-Identifier: MIT */
/* Places a code space, chooses its mode, and maps it. */
#include "code/area.h"

#include <sys/prctl.h>

#include "base/error.h"
#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "code/key.h"
#include "code/machine.h"
#include "numa/policy.h"

/* From Linux 6.3, which may be newer than the headers. */
#ifndef PR_GET_MDWE
#define PR_GET_MDWE 66
#endif

#define OPEN_STEP (256 * KIB)
#define NEAR_STEP MIB
#define UNBACKED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define RUNNABLE (PROT_READ | PROT_EXEC)

bool area_may_not_gain_execution(void)
{
	return sys_call(SYS_prctl, PR_GET_MDWE, 0, 0, 0, 0) > 0;
}

int area_report_failure(struct fallow_error *error, int code, const char *action)
{
	const char *policy = NULL;

	if (code == -EACCES && area_may_not_gain_execution())
		policy = "PR_SET_MDWE, which systemd's MemoryDenyWriteExecute sets,";
	else if ((code == -EPERM || code == -EACCES || code == -ENOSYS) && seccomp_is_active())
		policy = "a seccomp filter, such as systemd's MemoryDenyWriteExecute,";
	else if (code == -EACCES)
		policy = "a security module, such as SELinux without execmem,";
	if (policy)
		return error_set(error, code, "cannot %s: %s forbids it", action, policy);
	return error_set(error, code, "cannot %s: %s", action, message_error(code));
}

/* Tries below @near first, then down from the top of the reach, to leave the program's break room. */
static int area_reserve_near(struct span *span, uintptr_t near)
{
	const uintptr_t reach = MACHINE_BRANCH_REACH - NEAR_STEP;
	const uintptr_t lowest = size_max(size_excess(near, reach), NEAR_STEP);
	const uintptr_t firsts[] = { size_excess(near, span->size),
				     size_excess(near + reach, span->size) };

	for (size_t side = 0; side < ARRAY_SIZE(firsts); side++) {
		for (uintptr_t at = align_down(firsts[side], NEAR_STEP); at >= lowest;
		     at -= NEAR_STEP) {
			int result = -EEXIST;

			span->start = (char *)at;
			if (at + span->size <= near + reach)
				result = sys_map_as(span, SYS_PLACE_VACANT, PROT_NONE, UNBACKED);
			/* Addresses past the end of the address space give ENOMEM. */
			if (result != -EEXIST && result != -ENOMEM)
				return result;
		}
	}
	return -EEXIST;
}

static int area_reserve(struct span *span, const void *near, struct fallow_error *error)
{
	const int result = near ? area_reserve_near(span, (uintptr_t)near) :
				  sys_map_as(span, SYS_PLACE_ANYWHERE, PROT_NONE, UNBACKED);

	if (result == -EEXIST)
		return error_set(error, -ENOMEM,
				 "no %zu MiB of addresses are free within a branch's reach of %p",
				 span->size / MIB, near);
	return result ? area_report_failure(error, result, "reserve addresses for code") : 0;
}

/* A huge page would hold only a few functions, and be split by every change of protection. */
void area_advise(struct span span)
{
	sys_advise(span, MADV_NOHUGEPAGE);
	target_bind(policy_target(FALLOW_SPACE_CODE, NODE_NONE), span);
}

/* PROT_EXEC is never removed, so a policy that allows the first step allows the second. */
void area_announce(const struct area *area)
{
	const struct span open = span_between(area->span.start, area->open_end);

	if (!sys_protect(open, PROT_EXEC))
		sys_protect(open, RUNNABLE);
}

int area_open(struct area *area, char *end)
{
	struct span more;
	int result;

	ASSERT(end <= span_end(area->span));
	if (likely(end <= area->open_end))
		return 0;
	more = span_common(span_between(area->open_end, address_up(end, OPEN_STEP)), area->span);
	result = sys_protect(more, RUNNABLE);
	if (!result)
		area->open_end = span_end(more);
	return result;
}

/* The first page is touched before anything splits the mapping, so that its parts merge again. */
static int area_map_toggled(struct area *area)
{
	const struct span first = { area->span.start, geometry_page() };
	int result = sys_map_as(&area->span, SYS_PLACE_OVER, PROT_NONE, UNBACKED);

	REQUIRE(first.start);
	area->view = area->open_end = area->span.start;
	area_advise(area->span);
	if (!result)
		result = sys_protect(first, PROT_READ | PROT_WRITE);
	if (result)
		return result;
	*(volatile char *)first.start = 0;
	result = area_open(area, span_end(first));
	area_return(area, first);
	return result;
}

/*
 * Shared anonymous memory, unlike a memfd, needs no fd, and perf accepts a map file for it. The code itself has no key,
 * since a signal handler could not read it then.
 */
int area_map_twice(struct area *area, struct span span)
{
	struct span view = { NULL, span.size };
	const bool is_placed = span.start;
	int result = sys_map_as(&span, is_placed ? SYS_PLACE_OVER : SYS_PLACE_ANYWHERE, RUNNABLE,
				MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE);

	if (result)
		return result;
	area_advise(span);
	result = sys_alias(span, &view.start);
	if (!result)
		result = area->mode == FALLOW_CODE_KEY ?
				 sys_protect_with_key(view, PROT_READ | PROT_WRITE, area->key) :
				 sys_protect(view, PROT_READ | PROT_WRITE);
	if (!result) {
		*area = (struct area){ span, view.start, span_end(span), area->mode, area->key };
		return 0;
	}
	if (view.start)
		dispose(view);
	if (!is_placed)
		dispose(span);
	return result;
}

int area_set_inherited(const struct area *area, bool inherited)
{
	const int advice = inherited ? MADV_DOFORK : MADV_DONTFORK;
	const int result = sys_advise(area->span, advice);

	ASSERT(area_is_doubled(area));
	return result ? result : sys_advise(area_writable(area, area->span), advice);
}

static int area_map(struct area *area, enum fallow_code_mode mode, struct fallow_error *error)
{
	int result;

	area->mode = mode;
	if (mode == FALLOW_CODE_KEY && (area->key = key_get()) < 0)
		return area->key == -EPERM ?
			       area_report_failure(error, area->key, "get a protection key") :
			       error_set(error, -EOPNOTSUPP,
					 "this machine has no protection key to give: %s",
					 message_error(area->key));
	if (mode == FALLOW_CODE_MPROTECT) {
		result = area_map_toggled(area);
		return result ? area_report_failure(error, result,
						    "make written memory executable") :
				0;
	}
	result = area_map_twice(area, area->span);
	if (!result)
		result = area_set_inherited(area, false);
	return result ? area_report_failure(error, result, "map code twice") : 0;
}

/* Tries the modes from the best down. Under a filter it skips keys: asking might kill the process. */
static int area_map_best(struct area *area, struct fallow_error *error)
{
	struct fallow_error toggled, dual;
	int result;

	if (!seccomp_is_active() && !area_map(area, FALLOW_CODE_KEY, NULL))
		return 0;
	result = area_map(area, FALLOW_CODE_MPROTECT, &toggled);
	/* A writable alias is a weakness, so fall back to dual mode only if a policy forces that. */
	if (result != -EACCES && result != -EPERM)
		return result ? error_set(error, result, "%s", toggled.message) : 0;
	result = area_map(area, FALLOW_CODE_DUAL, &dual);
	return result ? error_set(error, result, "%s; %s", toggled.message, dual.message) : 0;
}

int area_create(struct area *area, const struct fallow_code_options *options,
		struct fallow_error *error)
{
	int result;

	*area = (struct area){ .span.size = options->range };
	result = area_reserve(&area->span, options->near, error);
	if (result)
		return result;
	area->view = area->span.start;
	result = options->mode == FALLOW_CODE_AUTO ? area_map_best(area, error) :
						     area_map(area, options->mode, error);
	if (result)
		area_destroy(area);
	return result;
}

void area_destroy(const struct area *area)
{
	if (area->view != area->span.start)
		dispose(area_writable(area, area->span));
	dispose(area->span);
}

int area_return(const struct area *area, struct span pages)
{
	const int advice = area_is_doubled(area) ? MADV_REMOVE : MADV_DONTNEED;

	return sys_advise(area_writable(area, pages), advice);
}
