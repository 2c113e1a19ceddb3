// SPDX-License-Identifier: MIT
/* The host's calls are made between probes, and its advice is recorded where it meets the cold service's own. */
#include "cold/host.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/wait.h>

#include "base/kernel/seccomp.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "cold/advice.h"
#include "cold/pieces.h"
#include "cold/pins.h"
#include "cold/proxy.h"
#include "cold/registration.h"
#include "cold/request.h"
#include "cold/scope.h"
#include "region/pressure.h"
#include "service/privilege.h"
#include "service/service.h"

/* From Linux 6.13, which may be newer than the C library's headers. */
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

static _Atomic unsigned int identity_changes, followed_changes;
static THREAD_LOCAL unsigned char own_followed_changes;

/* The lock, for the length of one call. */
struct host_lock {
	bool is_taken;
	uint64_t signals;
};

static struct host_lock host_lock(void)
{
	struct host_lock lock = { 0 };

	lock.is_taken = cold_request_lock(&lock.signals);
	return lock;
}

static void host_unlock(struct host_lock lock)
{
	if (lock.is_taken)
		cold_request_unlock(lock.signals);
}

/* With the lock. While there is no service, one may be unmapping its ranges, so they must not be read. */
static bool host_has_ranges(void)
{
	return cold_request_is_possible() && registration.withheld;
}

static long host_advise(struct span pages, int advice)
{
	return sys_call(SYS_madvise, pages.start, pages.size, advice);
}

static long host_keep_from_children(struct span pages)
{
	const long result = host_advise(pages, MADV_DONTFORK);

	/* With ENOMEM it has only skipped holes. */
	if (result && result != -ENOMEM)
		return result;
	for_each_cold_range_in(range, pages) {
		if (range->is_withheld)
			advice_note(range, pages, false);
	}
	return result;
}

static struct cold_range *host_first_withheld(struct span pages)
{
	struct cold_range *first = NULL;

	for_each_cold_range_in(range, pages) {
		if (range->is_withheld && (!first || range->start < first->start))
			first = range;
	}
	return first;
}

/* The advice waits for pages that are away to come back, or a raw fork's child would find zeros. */
static long host_give_to_children(struct span pages)
{
	char *rest = pages.start;
	long error = 0, result;

	for (struct cold_range *range;
	     (range = host_first_withheld(span_between(rest, span_end(pages))));) {

		result = host_advise(span_between(rest, range->start), MADV_DOFORK);
		error = error ? error : result;

		advice_note(range, pages, true);
		rest = span_end(cold_range_span(range));
	}
	result = host_advise(span_between(rest, span_end(pages)), MADV_DOFORK);
	return error ? error : result;
}

/* The kernel stops at a page that cannot be read. */
static void host_fetch(struct span pages)
{
	if (!host_advise(pages, MADV_POPULATE_READ))
		return;
	for (char *page = pages.start; page < span_end(pages); page += geometry_page())
		host_advise((struct span){ page, geometry_page() }, MADV_POPULATE_READ);
}

void cold_host_fetch(struct span bytes)
{
	const struct span pages = span_around(bytes, geometry_page());

	if (!host_has_ranges())
		return;
	for_each_cold_range_in(range, pages) {
		if (range->is_withheld)
			host_fetch(span_common(pages, cold_range_span(range)));
	}
}

/* Has the service give up every range that overlaps @pages, so that their mappings are as the host made them. */
static void host_release(struct span pages)
{
	if (host_has_ranges() && host_first_withheld(pages))
		cold_request_make((struct cold_request){ COLD_REQUEST_RELEASE, .span = pages });
}

static long host_advise_locked(struct span pages, int advice)
{
	if (host_has_ranges() && advice == MADV_DONTFORK)
		return host_keep_from_children(pages);
	if (host_has_ranges() && advice == MADV_DOFORK)
		return host_give_to_children(pages);
	/*
	 * A core dump has the cold service's registers, so the service must be done with the pages first.
	 * It unpacks a whole entry, stale pages too, for as long as any of the cluster is compressed.
	 */
	if (advice == MADV_DONTDUMP)
		cold_host_fetch(span_around(pages, cluster_size()));
	if (advice == MADV_WIPEONFORK || advice == MADV_GUARD_INSTALL)
		host_release(pages);
	return host_advise(pages, advice);
}

/* A raw fork's child has no cold service, but may have inherited the lock as held. */
bool fallow_cold_is_wanted(void)
{
	return settings.cold != NEVER && (!seccomp_is_expected() || service_is_running()) &&
	       *fork_sentinel == FORK_SENTINEL_INTACT;
}

bool fallow_cold_heeds(int advice)
{
	return fallow_cold_is_wanted() &&
	       (advice == MADV_DONTFORK || advice == MADV_DOFORK || advice == MADV_DONTDUMP ||
		advice == MADV_DODUMP || advice == MADV_WIPEONFORK || advice == MADV_KEEPONFORK ||
		advice == MADV_GUARD_INSTALL);
}

/* Empty if the kernel would refuse the span. */
static struct span host_pages(struct span span)
{
	span.size = align_up(span.size, geometry_page());
	if ((uintptr_t)span.start % geometry_page() || span.size > PTRDIFF_MAX ||
	    (uintptr_t)span.start > PTRDIFF_MAX - span.size)
		span.size = 0;
	return span;
}

long fallow_cold_madvise(void *start, size_t size, int advice)
{
	const struct span pages = host_pages((struct span){ start, size });
	struct host_lock lock;
	long result;

	if (!pages.size)
		return host_advise((struct span){ start, size }, advice);
	lock = host_lock();
	result = host_advise_locked(pages, advice);
	host_unlock(lock);
	return result;
}

void fallow_cold_await_room(size_t size)
{
	if (settings.cold_scope != SETTINGS_COLD_MALLOC && cold_request_is_possible())
		pressure_note_mapping(size);
}

void fallow_cold_note_wait(int options)
{
	if ((unsigned int)options & (__WALL | __WCLONE))
		proxy_forbid();
}

/* The kernel remaps one mapping at a time, and the service's advice and registration split them. */
long fallow_cold_mremap(struct span old, size_t size, int flags, void *place)
{
	const struct host_lock lock = host_lock();
	long result;

	host_release(host_pages(old));
	result = fork_count && host_pages(old).size ?
			 pieces_remap(host_pages(old), size, flags, place) :
			 sys_call(SYS_mremap, old.start, old.size, size, (long)flags, place);
	host_unlock(lock);
	return result;
}

/* The caller's touch would bring the pages back, but the kernel might be first. */
void fallow_cold_pin(struct span bytes)
{
	const struct host_lock lock = host_lock();

	pins_add(bytes);
	cold_host_fetch(bytes);
	host_unlock(lock);
}

void fallow_cold_unpin(struct span bytes)
{
	const struct host_lock lock = host_lock();

	pins_remove(bytes);
	host_unlock(lock);
}

void fallow_cold_pin_thread(void)
{
	const struct host_lock lock = host_lock();

	pins_add_thread(pthread_self());
	cold_host_fetch((struct span){ (char *)pthread_self(), PINS_THREAD_SIZE });
	host_unlock(lock);
}

/* The call may wait for long, and the kernel then writes to the word from another thread. */
long fallow_cold_call_with_word(const void *word, long (*call)(void *data), void *data)
{
	const struct span bytes = { (char *)word, sizeof(uint32_t) };
	long result;

	fallow_cold_pin(bytes);
	result = call(data);
	fallow_cold_unpin(bytes);
	return result;
}

long fallow_cold_change_identity(struct span list, long (*call)(void *data), void *data)
{
	const struct host_lock lock = host_lock();
	long result;

	cold_request_holds++;
	identity_changes++;
	cold_host_fetch(list);
	host_unlock(lock);
	result = call(data);
	identity_changes--;
	cold_request_holds--;
	return result;
}

bool cold_host_is_changing_identity(void)
{
	return identity_changes;
}

struct followed_call {
	struct cold_request request;
	long (*call)(void *data);
	void *data;
	bool is_followed;
};

/* No page is taken meanwhile, so whatever the call has read is still there for the service. */
static long host_call_and_follow(void *data)
{
	struct followed_call *followed = data;
	const long result = followed->call(followed->data);
	struct __user_cap_header_struct header;
	struct host_lock lock;

	if (result < 0)
		return result;
	if (followed->request.number == SYS_capset) {
		header = (struct __user_cap_header_struct){
			.version = ((cap_user_header_t)followed->request.arguments[0])->version
		};
		followed->request.arguments[0] = (long)&header;
	}
	lock = host_lock();
	followed->is_followed = cold_request_make(followed->request) >= 0;
	host_unlock(lock);
	return result;
}

static long host_do_nothing(UNUSED void *unused)
{
	return 0;
}

long fallow_cold_change_credentials(long number, const long *arguments, long (*call)(void *data),
				    void *data)
{
	struct followed_call followed = {
		{ COLD_REQUEST_FOLLOW, .number = number }, call, data, true
	};
	long result;

	if (!fallow_cold_is_wanted() || !cold_request_is_possible() || fork_shares_memory() ||
	    critical_is_entered())
		return fallow_privilege_change(PRIVILEGE_CREDENTIALS, call, data);
	memcpy(followed.request.arguments, arguments, sizeof(followed.request.arguments));
	cold_request_hold();
	followed_changes++;
	own_followed_changes++;
	result = fallow_privilege_change(PRIVILEGE_CREDENTIALS, host_call_and_follow, &followed);
	own_followed_changes--;
	followed_changes--;
	cold_request_end_hold();
	if (!followed.is_followed)
		fallow_privilege_change(PRIVILEGE_CREDENTIALS, host_do_nothing, NULL);
	return result;
}

/* A host's thread that has dismissed the supervisor for its own reasons stops the clients once more. */
bool cold_host_is_followed(void)
{
	return role_current == ROLE_HOST ? own_followed_changes : followed_changes;
}

void cold_host_reset_in_child(void)
{
	identity_changes = followed_changes = 0;
}
