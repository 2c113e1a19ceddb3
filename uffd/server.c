/* SPDX-License-Identifier: MIT */
/*
 * The thread answers faults, and between them works through one run of chunks ahead. A fault that
 * follows chunks that are there already starts such a run, half as long as they are. So several streams
 * need no state, and at most a third of what is loaded was never wanted.
 */
#include "uffd/server.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/counters.h"
#include "base/error.h"
#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/proc.h"
#include "base/kernel/retry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "uffd/mode.h"
#include "uffd/pager.h"

#define AHEAD_MAX (8 * MIB)

/* A fault elsewhere waits for a whole huge page, so a larger one is not worth it. */
#define HUGE_MAX (2 * MIB)

static size_t server_chunk(const struct server *server)
{
	return server->range.source->chunk;
}

static size_t server_chunk_count(const struct server *server)
{
	return server->range.span.size / server_chunk(server);
}

/* A fault there wakes the thread, whose descriptors no other has. It is inaccessible until then. */
static struct span server_doorbell(const struct server *server)
{
	return (struct span){ span_end(server->range.span), geometry_page() };
}

static _Noreturn void server_fail(const char *action, const void *address, int code)
{
	struct fallow_error error;

	error_set(&error, code, "cannot %s at %p: %s", action, address, message_error(code));
	message_abort_plainly(error.message, NULL);
}

static void server_supply(struct server *server, size_t first, size_t count)
{
	const bool is_huge = count > 1;
	struct stage *const stage = is_huge ? &server->huge_stage : &server->small_stage;
	struct attachment part = server->range;
	int result;

	part.span = (struct span){ part.span.start + first * server_chunk(server),
				   count * server_chunk(server) };
	for (size_t i = first; i < first + count; i++)
		server->supplied[i] = true;
	server->horizon = first >= server->next_ahead && first < server->end_ahead ?
				  size_max(server->end_ahead, first + count) :
				  first + count;
	result = stage_supply(stage, &server->uffd, &part, is_huge);
	if (result)
		server_fail("supply the pages", part.span.start, result);
}

/* Supplies the next of the run: a whole unit, if it has one that is all missing. */
static void server_step(struct server *server)
{
	const size_t first = server->next_ahead, unit = geometry_unit() / server_chunk(server);
	size_t missing = 0;

	while (missing < unit && first + missing < server->end_ahead &&
	       !relaxed_load(&server->supplied[first + missing]))
		missing++;
	if (!server->huge_pages || first * server_chunk(server) % geometry_unit() ||
	    missing < unit ||
	    (!server->huge_stage.unit &&
	     stage_open(&server->huge_stage, server->range.target, true)))
		missing = size_min(missing, 1);
	if (missing)
		server_supply(server, first, missing);
	server->next_ahead += size_max(missing, 1);
}

static void server_answer(struct server *server, size_t chunk)
{
	const size_t unit = geometry_unit() / server_chunk(server);
	size_t behind = 0, end;

	while (behind < size_min(chunk, 2 * AHEAD_MAX / server_chunk(server)) &&
	       relaxed_load(&server->supplied[chunk - 1 - behind]))
		behind++;
	/* One that was supplied may be missing still, or again: in a child, or after a madvise(). */
	if (behind < 2 || relaxed_load(&server->supplied[chunk])) {
		server_supply(server, chunk, 1);
		return;
	}
	end = chunk + 1 + behind / 2;
	server->next_ahead = chunk;
	server->end_ahead = size_min(behind / 2 >= unit ? align_down(end, unit) : end,
				     server_chunk_count(server));
	server_step(server);
}

/* A page that was there already has woken nobody. */
static void server_wake(const struct server *server, char *address)
{
	const struct span page = span_around((struct span){ address, 1 }, geometry_page());

	for (unsigned int tries = 1; uffd_wake(&server->uffd, page) && retry_after(tries);)
		tries++;
}

static void server_serve(struct server *server)
{
	struct pollfd faults = { .fd = server->uffd.descriptor, .events = POLLIN };

	for (unsigned int failures = 0; !server->is_stopping;) {
		char *address = NULL;
		int result = uffd_read_fault(&server->uffd, &address);

		if (!result && span_contains(server->range.span, address)) {
			const uint64_t heard_at = clock_now();

			counter_add(COUNTER_PAGER_FAULTS, 1);
			server_answer(server, (size_t)(address - server->range.span.start) /
						      server_chunk(server));
			server_wake(server, address);
			pager_time_fault(address, heard_at);
		} else if (result == -EAGAIN && server->next_ahead < server->end_ahead) {
			server_step(server);
		} else if (result == -EAGAIN) {
			result = (int)sys_call(SYS_ppoll, &faults, 1, NULL, NULL, 0);
		}
		failures = result < 0 && result != -EAGAIN && result != -EINTR ? failures + 1 : 0;
		if (failures && !retry_after(failures))
			server_fail("hear of faults", server->range.span.start, result);
	}
}

/* The range is registered before it is accessible, so that not even mlockall() fills it with zeros. */
static int server_prepare(struct server *server)
{
	int result = service_thread_leave_host_descriptors(ROLE_ISOLATED, server->file.number);

	if (!result)
		result = uffd_open_for_user_code(&server->uffd);
	server->huge_pages &= server->uffd.can_move;
	if (!result)
		result = uffd_register(&server->uffd,
				       span_hull(server->range.span, server_doorbell(server)));
	if (!result)
		result = stage_open(&server->small_stage, server->range.target, false);
	if (!result)
		result = server->open_source(server);
	if (!result && (result = sys_protect(server->range.span, PROT_READ | PROT_WRITE)))
		server->close_source(server);
	return result;
}

static void server_run(struct service_thread *thread)
{
	struct server *server = container_of(thread, struct server, thread);
	const int result = server_prepare(server);

	server->start_result = result;
	server->has_started = true;
	sys_futex_wake(&server->has_started);
	if (!result) {
		server_serve(server);
		server->close_source(server);
	}
	stage_close(&server->small_stage);
	stage_close(&server->huge_stage);
	/* The thread's descriptors would outlive a join by a moment. */
	if (server->uffd.descriptor >= 0)
		sys_close(server->uffd.descriptor);
}

int server_start(struct server *server)
{
	int result;

	server->thread = (struct service_thread){ .name = "fallow-snapshot", .run = server_run };
	server->uffd.descriptor = -1;
	server->huge_pages = geometry_unit() <= HUGE_MAX && mode_has_huge_pages() &&
			     target_allows_staging(server->range.target);
	server->small_stage = server->huge_stage = (struct stage){ 0 };
	server->next_ahead = server->end_ahead = 0;
	server->has_started = false;
	server->is_stopping = false;
	result = service_thread_start(&server->thread);
	if (result)
		return result;
	while (!server->has_started)
		sys_futex_wait(&server->has_started, false, NEVER);
	if (server->start_result)
		service_thread_join(&server->thread);
	return server->start_result;
}

/*
 * The fork may have cut a flagged chunk short, so what is missing is found page by page. mincore() would
 * take a page in swap for a missing one, and pagemap does not.
 */
void server_supply_here(struct server *server)
{
	const size_t chunk = server_chunk(server), pages = chunk / geometry_page();
	const int pagemap = sys_open("/proc/thread-self/pagemap", O_RDONLY);
	struct stage stage = { 0 };
	int result = pagemap < 0 ? pagemap : stage_open(&stage, server->range.target, false);

	if (!result)
		result = server->open_source(server);
	server->horizon = server_chunk_count(server);
	for (char *at = server->range.span.start; !result && at < span_end(server->range.span);
	     at += chunk) {
		uint64_t entries[CHUNK_PAGES_MAX];

		server->supplied[(size_t)(at - server->range.span.start) / chunk] = true;
		result = proc_read_pagemap(pagemap, (struct span){ at, chunk }, entries);
		if (!result)
			result = server->range.source->read(server->range.source,
							    (struct span){ at, chunk }, stage.unit);
		for (size_t i = 0; !result && i < pages; i++) {
			if (!(entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
				memcpy(at + i * geometry_page(), stage.unit + i * geometry_page(),
				       geometry_page());
		}
	}
	if (result)
		server_fail("give this child the snapshot", server->range.span.start, result);
	server->close_source(server);
	stage_close(&stage);
	sys_close(pagemap);
}

void server_stop(struct server *server)
{
	const struct span doorbell = server_doorbell(server);
	long result;

	server->is_stopping = true;
	result = sys_call(SYS_mprotect, doorbell.start, doorbell.size, PROT_READ);
	if (result)
		message_abort("cannot wake a snapshot's pager: %s", message_error((int)result));
	(void)*(volatile char *)doorbell.start;
	service_thread_join(&server->thread);
}
