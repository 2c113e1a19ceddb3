// SPDX-License-Identifier: MIT
/*
 * Supplies lazy ranges. A fault that follows supplied chunks reads ahead by half their length. So
 * several streams need no state, and at most a third of what is loaded was never wanted.
 *
 * In a child, missing pages would read as zeros. So no child inherits a range except through the
 * fork handlers here, which give it a thread of its own before fork() returns.
 */
#include "uffd/lazy.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/files/io.h"
#include "base/kernel/geometry.h"
#include "base/kernel/proc.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "service/lifetime.h"
#include "uffd/mode.h"

#define CHUNK_PAGES_MAX 16
#define AHEAD_MAX (8 * MIB)

/* A fault elsewhere waits for a whole huge page, so a larger one is not worth it. */
#define HUGE_MAX (2 * MIB)

/* For the entries of OWNER_LAZY in the table of owners, which are the ranges that have a thread. */
static struct lock lazy_lock = LOCK_INITIALIZER(RANK_SNAPSHOTS);

static struct lazy_range *lazy_of(struct fault_service *faults)
{
	return container_of(faults, struct lazy_range, faults);
}

static size_t lazy_index(const struct lazy_range *range, const char *address)
{
	return (size_t)(address - range->span.start) / range->reader->chunk;
}

static bool lazy_is_supplied(const struct lazy_range *range, const char *address)
{
	ASSERT(span_contains(range->span, address));
	return relaxed_load(&range->supplied[lazy_index(range, address)]);
}

static _Noreturn void lazy_abort(const char *action, const void *address, int code)
{
	struct fallow_error error;

	error_set(&error, code, "cannot %s at %p: %s", action, address, message_error(code));
	message_abort_plainly(error.message, NULL);
}

static void lazy_supply(struct lazy_range *range, struct span chunks)
{
	const struct read_ahead_stream *stream = &range->faults.read_ahead.streams[0];
	const struct span ahead = span_between(stream->next, span_end(stream->window));
	const char *const horizon = span_end(span_contains(ahead, chunks.start) ? ahead : chunks);
	const bool is_huge = chunks.size > range->reader->chunk;
	struct staging *const staging = is_huge ? &range->huge_staging : &range->small_staging;
	int result = staging_prepare(staging, range->target, is_huge);

	for (size_t at = 0; at < chunks.size; at += range->reader->chunk)
		range->supplied[lazy_index(range, chunks.start + at)] = true;
	if (!result && (result = range->reader->read(range, chunks, lazy_index(range, horizon),
						     staging->unit)))
		lazy_abort("read the pages", chunks.start, result);
	if (result ||
	    (result = staging_deliver(staging, &range->faults.uffd, chunks, STAGING_DATA)))
		lazy_abort("supply the pages", chunks.start, result);
}

/* Supplies the window's next chunk; or its next unit as a huge page, if all of that is missing. */
static void lazy_read_ahead(struct fault_service *faults, struct read_ahead_stream *stream)
{
	struct lazy_range *range = lazy_of(faults);
	const size_t chunk = range->reader->chunk, unit = geometry_unit();
	struct span missing = { stream->next, 0 };

	while (missing.size < unit && span_contains(stream->window, span_end(missing)) &&
	       !lazy_is_supplied(range, span_end(missing)))
		missing.size += chunk;
	if (!range->huge_pages || (uintptr_t)missing.start % unit || missing.size < unit ||
	    (!range->huge_staging.unit && staging_open(&range->huge_staging, range->target, true)))
		missing.size = size_min(missing.size, chunk);
	if (missing.size)
		lazy_supply(range, missing);
	read_ahead_take(stream, size_max(missing.size, chunk));
}

static int lazy_fault(struct fault_service *faults, struct span page)
{
	struct lazy_range *range = lazy_of(faults);
	const struct span chunk = span_around(page, range->reader->chunk);
	const size_t most_behind =
		size_min((size_t)(chunk.start - range->span.start), 2 * AHEAD_MAX);
	struct read_ahead_stream *stream;
	size_t behind = 0;

	if (FALLOW_CHECKED)
		lazy_check(range);
	while (behind < most_behind && lazy_is_supplied(range, chunk.start - behind - 1))
		behind += chunk.size;
	/* A supplied chunk may be missing still, or again: in a child, or after a madvise(). */
	if (behind < 2 * chunk.size || lazy_is_supplied(range, chunk.start)) {
		lazy_supply(range, chunk);
		return 0;
	}
	stream = read_ahead_open(&faults->read_ahead, chunk.start, behind);
	stream->window = span_common(stream->window, range->span);
	lazy_read_ahead(faults, stream);
	return 0;
}

/* An answer fails only at its wake-up, which is a precaution: supplying the page woke its threads. */
static void lazy_fail(struct fault_service *faults, int error)
{
	if (faults->failures <= RETRY_BRIEF)
		lazy_abort("hear of faults", lazy_of(faults)->span.start, error);
	faults->unanswered.size = faults->failures = 0;
}

static int lazy_open_faults(struct fault_service *faults)
{
	static const struct page_source source = { .fault = lazy_fault,
						   .answered = faults_time_as_pager,
						   .read_ahead = lazy_read_ahead,
						   .fail = lazy_fail,
						   .retry_limit = RETRY_BRIEF,
						   .counter = COUNTER_PAGER_FAULTS };

	if (settings.pager != SETTINGS_PAGER_THREAD) {
		const int result = faults_open(faults, &source, UFFD_ALL_FAULTS);

		if (faults->uffd.fd >= 0)
			return result;
	}
	return faults_open(faults, &source, UFFD_USER_FAULTS);
}

/* The range is registered before it is accessible, so that not even mlockall() fills it with zeros. */
static int lazy_prepare(struct lazy_range *range)
{
	const size_t chunk = range->reader->chunk;
	int result = service_thread_unshare_fds(ROLE_ISOLATED, &range->file.number, 1);

	if (result || (result = lazy_open_faults(&range->faults)) ||
	    (result = uffd_register(&range->faults.uffd, range->span)) ||
	    (result = staging_open(&range->small_staging, range->target, false)) ||
	    (result = range->reader->open(range)))
		return result;
	range->huge_pages &= range->faults.uffd.can_move;
	range->faults.read_ahead.bounds = (struct read_ahead_bounds){ .granule = chunk,
								      .base = chunk,
								      .percent = 50,
								      .most = chunk + AHEAD_MAX,
								      .streams = 1 };
	result = sys_protect(range->span, PROT_READ | PROT_WRITE);
	if (result)
		range->reader->close(range);
	return result;
}

static void lazy_run(struct service_thread *thread)
{
	struct lazy_range *range = container_of(thread, struct lazy_range, faults.thread);
	const int result = lazy_prepare(range);

	range->start_result = result;
	range->has_started = true;
	sys_futex_wake(&range->has_started);
	if (!result) {
		faults_serve(&range->faults);
		range->reader->close(range);
	}
	staging_close(&range->small_staging);
	staging_close(&range->huge_staging);
	/* The thread's table of fds would outlive a join by a moment. */
	if (range->faults.source)
		faults_close(&range->faults);
}

/* Starts its thread, and makes it accessible. After faults_destroy(), missing pages read as zeros. */
static int lazy_start(struct lazy_range *range)
{
	int result;

	ASSERT(!(((uintptr_t)range->span.start | range->span.size) % range->reader->chunk));
	range->faults =
		(struct fault_service){ .thread = { .name = "fallow-snapshot", .run = lazy_run } };
	range->huge_pages = geometry_unit() <= HUGE_MAX && mode_has_huge_pages() &&
			    target_allows_staging(range->target);
	range->small_staging = range->huge_staging = (struct staging){ 0 };
	range->has_started = false;
	result = service_thread_start(&range->faults.thread);
	if (result)
		return result;
	while (!range->has_started)
		sys_futex_wait(&range->has_started, false, NEVER);
	if (range->start_result) {
		service_thread_join(&range->faults.thread);
		faults_destroy(&range->faults);
	}
	return range->start_result;
}

/*
 * For a child that can have no thread: writes all that is missing from the calling one, or aborts.
 * The fork may have come in the middle of a chunk that counts as supplied, so this goes page by
 * page. mincore() would take a page in swap for a missing one, and pagemap does not.
 */
static void lazy_supply_here(struct lazy_range *range)
{
	const size_t page = geometry_page(), count = lazy_index(range, span_end(range->span));
	const int pagemap = io_open("/proc/thread-self/pagemap", O_RDONLY);
	struct span chunk = { range->span.start, range->reader->chunk };
	struct staging staging = { 0 };
	int result = pagemap < 0 ? pagemap : staging_open(&staging, range->target, false);

	ASSERT(chunk.size <= CHUNK_PAGES_MAX * page);
	if (!result)
		result = range->reader->open(range);
	for (size_t index = 0; !result && index < count; index++, chunk.start += chunk.size) {
		uint64_t entries[CHUNK_PAGES_MAX];

		range->supplied[index] = true;
		result = proc_read_pagemap(pagemap, chunk, entries);
		if (!result)
			result = range->reader->read(range, chunk, count, staging.unit);
		for (size_t at = 0; !result && at < chunk.size; at += page) {
			if (!(entries[at / page] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
				memcpy(chunk.start + at, staging.unit + at, page);
		}
	}
	if (result)
		lazy_abort("give this child the snapshot", range->span.start, result);
	range->reader->close(range);
	staging_close(&staging);
	io_close(pagemap);
}

/* For a range that has no thread any more. */
static void lazy_let_inherit(struct span span)
{
	const int result = (int)sys_call(SYS_madvise, span.start, span.size, MADV_DOFORK);

	if (result)
		message_warn("a forked child will not have the snapshot at %p: %s",
			     (void *)span.start, message_error(result));
}

static void lazy_unlink(struct lazy_range *range, const char *why)
{
	ASSERT(range->entry->faults == &range->faults && !range->finished_because);
	owners_remove(range->entry);
	range->finished_because = why;
	if (service_is_running())
		service_request();
}

/* Has all the rest supplied, after which the range is ordinary memory. */
static void lazy_finish(struct lazy_range *range, const char *why)
{
	geometry_touch(range->span);
	faults_destroy(&range->faults);
	lazy_let_inherit(range->span);
	lazy_unlink(range, why);
}

static enum service_need lazy_need(void)
{
	return owners_next(OWNER_LAZY, NULL) ? SERVICE_VITAL : SERVICE_IDLE;
}

static void lazy_stop(void)
{
	lock_acquire(&lazy_lock);
	owners_for_each(entry, OWNER_LAZY)
		lazy_finish(lazy_of(entry->faults), "Fallow's threads had to leave the process");
	lock_release(&lazy_lock);
}

static const char *lazy_enter(struct lazy_range *range)
{
	lock_assert_held(&lazy_lock);
	if (sys_advise(range->span, MADV_DONTFORK))
		return "it could not be kept from raw forks";
	range->generation = fork_generation();
	if (!lazy_start(range) &&
	    (range->entry = owners_add(OWNER_LAZY, range->span, &range->faults)))
		return NULL;
	faults_destroy(&range->faults);
	return "a userfaultfd or a thread was refused";
}

const char *lazy_add(struct lazy_range *range)
{
	const char *refusal;

	if (!uffd_is_allowed())
		return "FALLOW_PAGER or a seccomp filter rules out userfaultfd";
	refusal = service_enter(SERVICE_WAIT);
	if (refusal)
		return refusal;
	lock_acquire(&lazy_lock);
	refusal = lazy_enter(range);
	if (refusal)
		lazy_let_inherit(range->span);
	lock_release(&lazy_lock);
	service_leave();
	return refusal;
}

bool lazy_remove(struct lazy_range *range)
{
	bool is_mapped;

	fork_notice();
	lock_acquire(&lazy_lock);
	is_mapped = range->finished_because || range->generation == fork_generation();
	if (is_mapped && !range->finished_because) {
		faults_destroy(&range->faults);
		lazy_unlink(range, NULL);
	}
	lock_release(&lazy_lock);
	return is_mapped;
}

static void lazy_before_fork(void)
{
	fork_take_lock(&lazy_lock);
	owners_for_each(entry, OWNER_LAZY) {
		struct lazy_range *range = lazy_of(entry->faults);

		if (!guarded_fd_is_intact(&range->file))
			lazy_finish(range, "the host closed its file and then forked");
		else if (!uffd_is_allowed())
			lazy_finish(range, "a seccomp filter arrived before a fork");
		else if (sys_advise(range->span, MADV_DOFORK))
			lazy_finish(range, "a child could not have had it half loaded");
	}
}

static void lazy_in_parent(void)
{
	owners_for_each(entry, OWNER_LAZY) {
		if (sys_advise(owners_span(entry), MADV_DONTFORK))
			lazy_finish(lazy_of(entry->faults), "it could not be kept from raw forks");
	}
	lock_release_after_fork(&lazy_lock);
}

/* A page that an earlier fork handler, or a signal handler, has touched holds zeros for good. */
static bool lazy_was_touched(const struct lazy_range *range)
{
	const size_t chunk = range->reader->chunk, pages = chunk / geometry_page();
	unsigned char present[1024];

	for (size_t at = 0; at < range->span.size; at += sizeof(present) * geometry_page()) {
		const size_t size =
			size_min(sizeof(present) * geometry_page(), range->span.size - at);

		if (sys_call(SYS_mincore, range->span.start + at, size, present))
			return false;
		for (size_t i = 0; i < size / chunk; i++) {
			if (!relaxed_load(&range->supplied[at / chunk + i]) &&
			    memchr(present + i * pages, 1, pages))
				return true;
		}
	}
	return false;
}

static void lazy_restart(struct lazy_range *range)
{
	int result = service_enter(SERVICE_TRY) ? -EAGAIN : 0;

	range->generation = fork_generation();
	if (!result) {
		if (!(result = sys_advise(range->span, MADV_DONTFORK)))
			result = lazy_start(range);
		service_leave();
	}
	if (lazy_was_touched(range))
		message_abort(
			"the snapshot at %p was touched inside fork(), before this child could load it",
			(void *)range->span.start);
	if (!result)
		return;
	lazy_let_inherit(range->span);
	/* The first write would bring a whole huge page of zeros. */
	sys_call(SYS_madvise, range->span.start, range->span.size, MADV_NOHUGEPAGE);
	lazy_supply_here(range);
	lazy_unlink(range, "this child could not start a thread for it");
}

/* The child of a raw fork has none of the ranges. */
static void lazy_recover(enum fork_kind kind)
{
	if (kind == FORK_BY_LIBC)
		return;
	lock_break(&lazy_lock);
	owners_for_each(entry, OWNER_LAZY)
		owners_remove(entry);
}

static void lazy_in_child(void)
{
	owners_for_each(entry, OWNER_LAZY)
		lazy_restart(lazy_of(entry->faults));
	lock_release_after_fork(&lazy_lock);
}

STARTUP_LAYER static void lazy_init(void)
{
	static const struct fork_hooks hooks = { .prepare = lazy_before_fork,
						 .parent = lazy_in_parent,
						 .recover = lazy_recover,
						 .child = lazy_in_child };
	static const struct service_client client = { .need = lazy_need, .stop = lazy_stop };

	fork_register(FORK_SNAPSHOTS, &hooks);
	service_register(SERVICE_SNAPSHOTS, &client);
}

void lazy_check(const struct lazy_range *range)
{
	const struct read_ahead_stream *stream = &range->faults.read_ahead.streams[0];

	REQUIRE(span_common(stream->window, range->span).size == stream->window.size);
	for (const char *at = stream->window.start; at != stream->next; at += range->reader->chunk)
		REQUIRE(lazy_is_supplied(range, at));
	REQUIRE(range->small_staging.unit && !range->small_staging.will_move);
	staging_check(&range->small_staging);
	staging_check(&range->huge_staging);
}
