// SPDX-License-Identifier: MIT
/*
 * Follows each thread until it is known to have left the call that it was in at the mark. Whatever a thread
 * is seen to do later is either that call or a sign that it has returned, so what it may hold only shrinks.
 */
#include "cold/calls.h"

#include "base/kernel/clock.h"
#include "cold/tasks.h"

#define THREADS_MAX 4096

/* Looking takes at most this share of the keeper's time. */
#define LOOKING_SHARE 16

struct call {
	struct span reach;
	uint64_t user_time; /* of its thread, soon after the mark */
};

static struct {
	bool needs_list;
	bool is_in_flux;
	uint64_t next_look;
	size_t count;
} calls;

static pid_t threads[THREADS_MAX];
static struct call call_of[THREADS_MAX];

void calls_mark(void)
{
	calls = (typeof(calls)){ .needs_list = true };
}

static void calls_list(void)
{
	const int count = tasks_list_others(threads, THREADS_MAX);

	calls.needs_list = count < 0;
	calls.is_in_flux = count == -EAGAIN;
	calls.count = count < 0 ? 0 : (size_t)count;
	for (size_t i = 0; i < calls.count; i++)
		call_of[i] = (struct call){ TASKS_ANYWHERE, tasks_user_time(threads[i]) };
}

static bool calls_is_over(pid_t thread, struct call *call)
{
	const uint64_t user_time = tasks_user_time(thread);
	struct span reach;

	if (user_time != NEVER && user_time > call->user_time)
		return true;
	if (!tasks_find_reach(thread, &reach))
		calls.is_in_flux = true;
	call->reach = span_common(call->reach, reach);
	return !call->reach.size;
}

static void calls_look(void)
{
	const uint64_t began = clock_now();
	size_t kept = 0;

	calls.is_in_flux = false;
	if (calls.needs_list)
		calls_list();
	for (size_t i = 0; i < calls.count; i++) {
		if (calls_is_over(threads[i], &call_of[i]))
			continue;
		threads[kept] = threads[i];
		call_of[kept++] = call_of[i];
	}
	calls.count = kept;
	calls.next_look = began + (clock_now() - began) * LOOKING_SHARE;
}

static bool calls_reach(struct span pages)
{
	for (size_t i = 0; i < calls.count; i++) {
		if (span_common(call_of[i].reach, pages).size)
			return true;
	}
	return calls.needs_list;
}

bool calls_may_hold(struct span pages)
{
	if (calls_reach(pages) && clock_now() >= calls.next_look)
		calls_look();
	return calls_reach(pages);
}

bool calls_are_in_flux(void)
{
	return calls.is_in_flux;
}

void calls_reset_in_child(void)
{
	calls = (typeof(calls)){ 0 };
}
