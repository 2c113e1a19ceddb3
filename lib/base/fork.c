/* SPDX-License-Identifier: MIT */
/*
 * Takes every part through fork.
 *
 * A program with one thread may make a raw fork system call and go on allocating. It does not know
 * that the pager made it a program with two, so the child must survive locks that the pager held.
 * A page that the kernel wipes on fork tells the child what has happened.
 */
#include "base/fork.h"

#include <pthread.h>
#include <sched.h>
#include <sys/single_threaded.h>

#include "base/counters.h"
#include "base/geometry.h"
#include "base/lock.h"
#include "base/message.h"
#include "base/startup.h"
#include "base/sys.h"

/* The C library's recursive lock on its list of streams. It exports these without a header. */
void stream_list_lock(void) __asm__("_IO_list_lock");
void stream_list_unlock(void) __asm__("_IO_list_unlock");
void stream_list_reset_lock(void) __asm__("_IO_list_resetlock");

static _Atomic unsigned char unarmed = FORK_SENTINEL_INTACT;
_Atomic unsigned char *_Atomic fork_sentinel = &unarmed;

static const struct fork_hooks *parts[FORK_PART_COUNT];
static pid_t pid_known_to_libc;
unsigned int fork_count;
static THREAD_LOCAL bool took_locks;

void fork_register(enum fork_part part, const struct fork_hooks *hooks)
{
	parts[part] = hooks;
}

static void fork_prepare(void)
{
	fork_notice();
	/* A lone thread may fork from a signal handler, with locks held that it will go back to. */
	if (__libc_single_threaded || lock_holding_all)
		return;
	/*
	 * fork() takes this lock after the handlers have run. Its holder may be waiting, in
	 * fflush(NULL), for a thread that is allocating inside getline(): so it must come first.
	 */
	stream_list_lock();
	for (size_t part = 0; part < FORK_PART_COUNT; part++) {
		if (parts[part] && parts[part]->lock)
			parts[part]->lock();
	}
	lock_holding_all = true;
	took_locks = true;
}

static void fork_unlock_parts(void)
{
	lock_holding_all = false;
	took_locks = false;
	for (size_t part = FORK_PART_COUNT; part--;) {
		if (parts[part] && parts[part]->unlock)
			parts[part]->unlock();
	}
}

static void fork_parent(void)
{
	if (!took_locks)
		return;
	fork_unlock_parts();
	stream_list_unlock();
}

static void fork_enter_child(void)
{
	counters_reset();
	fork_count++;
	for (size_t part = FORK_PART_COUNT; part--;) {
		if (parts[part])
			parts[part]->child();
	}
	atomic_store_explicit(relaxed_load(&fork_sentinel), FORK_SENTINEL_INTACT,
			      memory_order_release);
}

static void fork_child(void)
{
	if (__libc_single_threaded && !took_locks) {
		pid_known_to_libc = getpid();
		counters_reset();
		fork_count++;
		relaxed_store(relaxed_load(&fork_sentinel), FORK_SENTINEL_INTACT);
	}
	/* An earlier handler that allocated has already been through here, from fork_recover(). */
	if (!took_locks)
		return;
	fork_unlock_parts();
	stream_list_reset_lock();
	pid_known_to_libc = getpid();
	fork_enter_child();
}

void fork_recover(void)
{
	_Atomic unsigned char *sentinel = relaxed_load(&fork_sentinel);
	unsigned char state = FORK_SENTINEL_WIPED;

	if (took_locks) {
		fork_child();
	} else if (atomic_compare_exchange_strong(sentinel, &state, FORK_SENTINEL_RECOVERING)) {
		pid_known_to_libc = 0;
		fork_enter_child();
	} else {
		while (atomic_load(sentinel) != FORK_SENTINEL_INTACT)
			sched_yield();
	}
}

int fork_arm(void)
{
	struct span page = { .size = geometry_page() };
	_Atomic unsigned char *sentinel;
	int error;

	if (relaxed_load(&fork_sentinel) != &unarmed)
		return 0;
	error = sys_map(&page, SYS_PLACE_ANYWHERE);
	if (error)
		return error;
	error = sys_advise(page, MADV_WIPEONFORK);
	if (error) {
		sys_unmap(page);
		return error;
	}
	sentinel = (_Atomic unsigned char *)page.start;
	relaxed_store(sentinel, FORK_SENTINEL_INTACT);
	atomic_store_explicit(&fork_sentinel, sentinel, memory_order_release);
	return 0;
}

bool fork_is_known_to_libc(void)
{
	return !lock_holding_all && pid_known_to_libc && getpid() == pid_known_to_libc;
}

STARTUP_BASE static void fork_init(void)
{
	int error = pthread_atfork(fork_prepare, fork_parent, fork_child);

	if (error)
		message_warn("cannot register fork handlers: %s", message_error(-error));
	else
		pid_known_to_libc = getpid();
}
