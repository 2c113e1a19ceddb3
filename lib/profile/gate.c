/* SPDX-License-Identifier: MIT */
/* Counts the threads that are in libunwind. A fork holds the lock that they enter by, and waits. */
#include "profile/gate.h"

#include <pthread.h>
#include <sys/single_threaded.h>

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "base/loader/loader.h"
#include "base/loader/orphan.h"
#include "base/loader/startup.h"
#include "base/threads/fork.h"

/* A wrapper that libunwind has called may be waiting for the thread that forks. */
#define FORK_PATIENCE SECOND
#define FORK_POLL (20 * MICROSECOND)

/* Its runtime forgets a thread before the last round of destructors, and then crashes in any. */
extern void thread_sanitizer_init(void) __asm__("__tsan_init") __attribute__((weak));

static struct {
	struct lock lock;
	_Atomic unsigned int inside; /* rises only under the lock */
	bool is_shut;
	/* Destructors run in the order of their keys, and libunwind's lies between these. */
	pthread_key_t before_key, after_key;
	bool has_keys;
} gate;

bool gate_try_enter(void)
{
	if (!lock_try(&gate.lock))
		return false;
	gate.inside++;
	lock_release(&gate.lock);
	return true;
}

void gate_await(void)
{
	lock_acquire(&gate.lock);
	lock_release(&gate.lock);
}

void gate_leave(void)
{
	gate.inside--;
}

bool gate_is_shut(void)
{
	return gate.is_shut;
}

void gate_cover_thread_exit(void)
{
	if (gate.has_keys)
		LIBC(pthread_setspecific)(gate.before_key, &gate);
}

/* libunwind frees a thread's cache in the last round of destructors, so this asks for every round. */
static void gate_before_destructor(void *unused)
{
	(void)unused;
	gate_cover_thread_exit();
	if (LIBC(pthread_setspecific)(gate.after_key, &gate))
		return;
	fork_notice();
	while (!gate_try_enter())
		gate_await();
}

static void gate_after_destructor(void *unused)
{
	(void)unused;
	gate_leave();
}

static void gate_visit_locks(lock_visitor *visit)
{
	const uint64_t deadline = clock_now() + FORK_PATIENCE;
	unsigned int inside;

	visit(&gate.lock);
	while (lock_is_mine(&gate.lock) && (inside = gate.inside) && !gate.is_shut &&
	       clock_now() < deadline)
		sys_futex_wait(&gate.inside, inside, clock_now() + FORK_POLL);
}

static void gate_recover(enum fork_kind kind)
{
	(void)kind;
	lock_break(&gate.lock);
	if (!orphan_free_list_lock() || gate.inside)
		gate.is_shut = true;
}

/* Even a lone thread loses the loader's lock, if it forks while it holds it. */
static void gate_enter_child(void)
{
	if (__libc_single_threaded)
		gate_recover(FORK_BY_LIBC);
}

int gate_open(void (*first_walk)(void))
{
	static const struct fork_hooks hooks = { .visit_locks = gate_visit_locks,
						 .recover = gate_recover,
						 .child = gate_enter_child };
	int error = LIBC(pthread_key_create)(&gate.before_key, gate_before_destructor);

	if (error)
		return -error;
	first_walk();
	error = LIBC(pthread_key_create)(&gate.after_key, gate_after_destructor);
	if (error) {
		LIBC(pthread_key_delete)(gate.before_key);
		return -error;
	}
	gate.has_keys = !thread_sanitizer_init;
	orphan_find_list_lock();
	fork_register(FORK_UNWINDER, &hooks);
	/* The child of a raw fork must recover too. */
	fork_arm();
	return 0;
}

UNLOAD_THREADS static void gate_unload(void)
{
	if (!gate.has_keys || !loader_is_unloading())
		return;
	gate.has_keys = false;
	LIBC(pthread_key_delete)(gate.before_key);
	LIBC(pthread_key_delete)(gate.after_key);
}
