// SPDX-License-Identifier: MIT
/*
 * The loop that reads userfaultfd messages.
 *
 * Other threads may have none of this one's fds, so they wake it by faulting on a registered page
 * of its own. That wake page is inaccessible until it is first needed, or mlockall() would fill it.
 */
#include "uffd/faults.h"

#include <poll.h>

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/probe.h"

static struct span faults_wake_page(const struct fault_service *faults)
{
	char *const page = faults->wake_page;

	return (struct span){ page, page ? geometry_page() : 0 };
}

int faults_open_through(int device, struct fault_service *faults, const struct page_source *source,
			enum uffd_kind kind)
{
	struct span page = { .size = geometry_page() };
	int result = uffd_open_through(device, &faults->uffd, kind);

	ASSERT((kind == UFFD_WITH_CHANGES) == (source->changed != NULL));
	faults->source = source;
	faults->spare.fd = faults->extra_fd = -EBADF;
	faults->read_ahead = (struct read_ahead){ 0 };
	faults->unanswered.size = 0;
	faults->failures = faults->read_failures = 0;
	faults->error = 0;
	if (!result && source->changed)
		result = uffd_open_through(device, &faults->spare, UFFD_ALL_FAULTS);
	if (!result && !faults->wake_page &&
	    !(result = sys_map_as(&page, SYS_PLACE_ANYWHERE, PROT_NONE,
				  MAP_PRIVATE | MAP_ANONYMOUS))) {
		sys_advise(page, MADV_DONTFORK);
		faults->wake_page = page.start;
	}
	return result ? result : uffd_register(&faults->uffd, faults_wake_page(faults));
}

int faults_open(struct fault_service *faults, const struct page_source *source, enum uffd_kind kind)
{
	return faults_open_through(-1, faults, source, kind);
}

void faults_close(struct fault_service *faults)
{
	uffd_close(&faults->uffd);
	uffd_close(&faults->spare);
}

/*
 * The kernel refuses with EAGAIN while a change is unread, and a thread that discards in a loop can
 * keep it so. The spare is told of no changes, and the kernel lets it fill another's range. That is
 * safe: an unread discard has yet to act, and an unmapped range is no longer registered.
 */
int faults_copy(const struct fault_service *faults, struct span to, char *from, size_t *done)
{
	for (const struct uffd *uffd = &faults->uffd;; uffd = &faults->spare) {
		const int result =
			from ? uffd_copy(uffd, to, from, done) : uffd_zero(uffd, to, done);

		if (result != -EAGAIN || *done || uffd == &faults->spare || faults->spare.fd < 0)
			return result;
	}
}

static void faults_count(struct fault_service *faults, unsigned int *failures, int result)
{
	if (!result)
		*failures = 0;
	/* A source that can leave its ranges to the kernel has no need to wait for memory. */
	if (!result || retry_again(failures, faults->source->fail ? result : -EAGAIN,
				   faults->source->retry_limit))
		return;
	if (faults->source->fail)
		faults->source->fail(faults, result);
	else
		faults->error = result;
}

void faults_note_try(struct fault_service *faults, int result)
{
	faults_assert_own_thread(faults);
	faults_count(faults, &faults->failures, result);
}

static void faults_answer(struct fault_service *faults, struct span page)
{
	const bool is_wake = page.start == faults->wake_page;
	const uint64_t heard_at = clock_now();
	size_t done;
	int result;

	counter_add(faults->source->counter, !is_wake);
	result = is_wake ? faults_copy(faults, page, NULL, &done) :
			   faults->source->fault(faults, page);
	/* If the page was present already, or has been unmapped, nothing has woken its thread. */
	if (!result || result == -EEXIST || result == -ENOENT)
		result = uffd_wake(&faults->uffd, page);
	if (result)
		faults->unanswered =
			faults->unanswered.size ? span_hull(faults->unanswered, page) : page;
	faults_note_try(faults, result);
	if (!is_wake)
		faults->source->answered(page.start, clock_now() - heard_at);
}

bool faults_step(struct fault_service *faults)
{
	struct uffd_message message;
	int result = uffd_read(&faults->uffd, &message);
	const bool is_quiet = result == -EAGAIN && !faults->unanswered.size;

	faults_count(faults, &faults->read_failures, result == -EAGAIN ? 0 : result);
	if (!result && message.event == UFFD_FAULTED) {
		faults_answer(faults, message.span);
	} else if (!result && message.span.start != faults->wake_page) {
		faults->source->changed(faults, &message);
	} else if (result == -EAGAIN && !is_quiet) {
		/* Only now, since a change that was unread may be why they failed. */
		if ((result = uffd_wake(&faults->uffd, faults->unanswered)))
			faults_note_try(faults, result);
		else
			faults->unanswered.size = 0;
	}
	faults->looked_at = clock_now();
	return !is_quiet;
}

/* Returns an error only if there is no deadline. With one, a refused ppoll() means polling. */
static int faults_sleep(struct fault_service *faults, uint64_t deadline)
{
	const uint64_t time = size_excess(deadline, clock_now());
	struct timespec timeout = clock_timespec(time);
	struct pollfd events[] = { { .fd = faults->uffd.fd, .events = POLLIN },
				   { .fd = faults->extra_fd, .events = POLLIN } };
	long result;

	if (!time)
		return 0;
	if (FALLOW_CHECKED)
		faults_check(faults);
	result = sys_call(SYS_ppoll, events, faults->extra_fd < 0 ? 1UL : 2UL,
			  deadline == NEVER ? NULL : &timeout, NULL, 0);
	faults->looked_at = clock_now();
	if (result >= 0 || result == -EINTR)
		return 0;
	if (deadline == NEVER)
		return (int)result;
	clock_sleep(clock_earlier(time, RETRY_INTERVAL));
	return 0;
}

int faults_serve(struct fault_service *faults)
{
	const struct page_source *source = faults->source;

	faults_assert_own_thread(faults);
	faults->looked_at = clock_now();
	faults->is_changing_hands = false;
	for (unsigned int sleep_failures = 0; !faults->is_stopping && !faults->error;) {
		struct read_ahead_stream *stream;

		if (source->urgent)
			source->urgent(faults);
		if (faults->is_changing_hands)
			break;
		if (faults_step(faults))
			continue;
		stream = read_ahead_pending(&faults->read_ahead);
		if (stream)
			source->read_ahead(faults, stream);
		else
			faults_count(
				faults, &sleep_failures,
				faults_sleep(faults, source->idle ? source->idle(faults) : NEVER));
	}
	return faults->error;
}

/*
 * Wakers need no lock. Only the service's thread can fill the page once it has been discarded, so a
 * touch that finds it present shows that the thread has run since.
 */
int faults_wake(struct fault_service *faults)
{
	const struct span page = faults_wake_page(faults);
	int result;

	if (!page.size)
		return 0;
	if (atomic_exchange(&faults->was_woken, true))
		sys_advise(page, MADV_DONTNEED_LOCKED);
	result = (int)sys_call(SYS_mprotect, page.start, page.size, PROT_READ);
	if (!result)
		(void)*(volatile char *)page.start;
	return result;
}

void faults_stop(struct fault_service *faults)
{
	int result;

	if (!faults->thread.is_started)
		return;
	faults->is_stopping = true;
	result = faults_wake(faults);
	/* A source with an idle operation wakes by itself. */
	if (result && !faults->source->idle)
		message_abort("cannot wake the thread %s: %s", faults->thread.name,
			      message_error(result));
	service_thread_join(&faults->thread);
	faults->is_stopping = false;
}

void faults_destroy(struct fault_service *faults)
{
	faults_stop(faults);
	dispose(faults_wake_page(faults));
	faults->wake_page = NULL;
	faults->was_woken = false;
}

void faults_time_as_pager(const char *address, uint64_t taken)
{
	counter_add(COUNTER_PAGER_FAULT_NS, taken);
	counter_raise(COUNTER_PAGER_LONGEST_FAULT_NS, taken);
	PROBE2(pager_fault, address, taken);
}

void faults_check(const struct fault_service *faults)
{
	REQUIRE(faults->uffd.fd >= 0 && faults->wake_page);
	REQUIRE((faults->spare.fd >= 0) == (faults->source->changed != NULL));
	REQUIRE(!faults->read_ahead.bounds.streams || faults->source->read_ahead);
	REQUIRE(faults->error || faults->failures <= faults->source->retry_limit);
	read_ahead_check(&faults->read_ahead);
}
