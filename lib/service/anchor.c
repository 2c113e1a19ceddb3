/* SPDX-License-Identifier: MIT */
/* The anchor's mutex. No other thread locks it, so FUTEX_WAITERS can mean "the supervisor is asleep". */
#include "service/anchor.h"

#include <linux/futex.h>
#include <pthread.h>

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/loader/exports.h"
#include "base/loader/libc.h"
#include "base/loader/loader.h"
#include "base/message.h"
#include "base/port/port.h"
#include "base/threads/fork.h"
#include "base/threads/role.h"

/* Bypasses even a sanitizer, which would list this mutex in every report about the host. */
#define UNSANITIZED(name) \
	((typeof(name) *)(exports_address(exports_libc(), #name) ?: (void *)(name)))

static pthread_mutex_t own_mutex;

static struct {
	pthread_mutex_t *_Atomic mutex;
	_Atomic(void *) thread; /* its thread pointer, or NULL */
	_Atomic unsigned int generation;
} anchor = { .mutex = &own_mutex };

static _Atomic unsigned int *anchor_word(void)
{
	return port_mutex_word(anchor.mutex);
}

/* A thread's list of robust mutexes points into this one, so it must outlast a plug-in's data. */
static int anchor_place_mutex(void)
{
	struct span page = { .size = geometry_page() };
	int error;

	if (anchor.mutex != &own_mutex || !loader_may_unload())
		return 0;
	error = sys_map(&page, SYS_PLACE_ANYWHERE);
	if (!error)
		anchor.mutex = (pthread_mutex_t *)(void *)page.start;
	return error;
}

int anchor_take(void)
{
	const int error = anchor_place_mutex();
	pthread_mutexattr_t attributes;

	ASSERT(!anchor_is_held());
	if (error)
		return error;
	if (anchor.thread == __builtin_thread_pointer() && anchor.generation != fork_generation())
		port_forget_inherited_mutex(anchor.mutex, libc_thread_id());
	LIBC(pthread_mutexattr_init)(&attributes);
	LIBC(pthread_mutexattr_setrobust)(&attributes, PTHREAD_MUTEX_ROBUST);
	/* musl tells the kernel of no other kind. */
	LIBC(pthread_mutexattr_setpshared)(&attributes, PTHREAD_PROCESS_SHARED);
	/* An emulator may have no robust futexes. The supervisor can still sleep on a plain mutex. */
	if (UNSANITIZED(pthread_mutex_init)(anchor.mutex, &attributes))
		UNSANITIZED(pthread_mutex_init)(anchor.mutex, NULL);
	UNSANITIZED(pthread_mutex_lock)(anchor.mutex);
	role_anchor = libc_thread_id();
	anchor.generation = fork_generation();
	anchor.thread = __builtin_thread_pointer();
	return 0;
}

bool anchor_is_held(void)
{
	return anchor.thread && anchor.generation == fork_generation() &&
	       !(*anchor_word() & FUTEX_OWNER_DIED);
}

bool anchor_is_caller(void)
{
	return anchor_is_held() && anchor.thread == __builtin_thread_pointer();
}

void anchor_give_up(void)
{
	if (!anchor_is_caller())
		return;
	anchor.thread = NULL;
	UNSANITIZED(pthread_mutex_unlock)(anchor.mutex);
}

/* The kernel wakes the waiters of a robust mutex as a shared futex, so these two use shared ones. */
void anchor_sleep(const _Atomic unsigned int *word, unsigned int expected, uint64_t deadline)
{
	const struct timespec time = clock_timespec(deadline);
	const unsigned int armed = atomic_fetch_or(anchor_word(), FUTEX_WAITERS) | FUTEX_WAITERS;

	/* Both sides are sequentially consistent: if this misses a change, its maker sees the flag. */
	if (!(armed & FUTEX_OWNER_DIED) && *word == expected)
		sys_call(SYS_futex, anchor_word(), FUTEX_WAIT_BITSET, armed,
			 deadline == NEVER ? NULL : &time, NULL, FUTEX_BITSET_MATCH_ANY);
	atomic_fetch_and(anchor_word(), ~FUTEX_WAITERS);
}

void anchor_wake(void)
{
	if ((*anchor_word() & FUTEX_WAITERS) &&
	    (atomic_fetch_and(anchor_word(), ~FUTEX_WAITERS) & FUTEX_WAITERS))
		sys_call(SYS_futex, anchor_word(), FUTEX_WAKE, 1);
}

void anchor_unload(void)
{
	pthread_mutex_t *const mutex = anchor.mutex;

	anchor_give_up();
	if (mutex == &own_mutex || anchor_is_held())
		return;
	anchor.thread = NULL;
	anchor.mutex = &own_mutex;
	sys_unmap((struct span){ (char *)mutex, geometry_page() });
}
