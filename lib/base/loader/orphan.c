/* SPDX-License-Identifier: MIT */
/* The loader exports none of its locks, but they are recursive mutexes in a few pages of data. */
#include "base/loader/orphan.h"

#include <link.h>
#include <pthread.h>

#include "base/kernel/sys.h"
#include "base/loader/libc.h"

/* Linux's PID_MAX_LIMIT */
#define THREAD_ID_MAX (1 << 22)

static pthread_mutex_t *list_lock;

__attribute__((no_sanitize("thread"))) static bool
orphan_is_held_mutex(const volatile pthread_mutex_t *mutex)
{
	return mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP && mutex->__data.__count &&
	       (mutex->__data.__lock == 1 || mutex->__data.__lock == 2) &&
	       mutex->__data.__nusers == 1 && mutex->__data.__owner > 0 &&
	       mutex->__data.__owner <= THREAD_ID_MAX && !mutex->__data.__list.__prev &&
	       !mutex->__data.__list.__next;
}

/* Returns whether a living thread holds one. */
__attribute__((no_sanitize("thread"))) static bool orphan_free_mutexes(struct span data)
{
	const struct span aligned = span_inside(data, _Alignof(pthread_mutex_t));
	bool is_in_use = false;

	for (char *at = aligned.start; at + sizeof(pthread_mutex_t) <= span_end(aligned);
	     at += _Alignof(pthread_mutex_t)) {
		volatile pthread_mutex_t *mutex = (pthread_mutex_t *)at;
		int owner = mutex->__data.__owner;

		if (!owner || !orphan_is_held_mutex(mutex))
			continue;
		/* The exchange fails if the owner let go and ended meanwhile, or another thread is here. */
		if (sys_call(SYS_tgkill, sys_call(SYS_getpid), owner, 0) != -ESRCH ||
		    !__atomic_compare_exchange_n(&mutex->__data.__owner, &owner, 0, false,
						 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
			is_in_use = true;
			continue;
		}
		mutex->__data.__count = 0;
		mutex->__data.__nusers = 0;
		__atomic_store_n(&mutex->__data.__lock, 0, __ATOMIC_RELEASE);
		sys_futex_wake_all((_Atomic unsigned int *)at);
	}
	return is_in_use;
}

static bool orphan_list_is_whole(void)
{
	return __atomic_load_n(&_r_debug.r_state, __ATOMIC_ACQUIRE) == RT_CONSISTENT;
}

/* Returns whether @visit returned true for any of the loader's data. */
static bool orphan_visit_data(bool (*visit)(struct span data))
{
	char *base = (char *)_r_debug.r_ldbase;
	const ElfW(Ehdr) *header = (ElfW(Ehdr) *)base;
	bool any = false;

	for (size_t i = 0; base && i < header->e_phnum; i++) {
		const ElfW(Phdr) *segment = (ElfW(Phdr) *)(base + header->e_phoff) + i;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
			any |= visit((struct span){ base + segment->p_vaddr, segment->p_memsz });
	}
	return any;
}

bool orphan_recover_loader(void)
{
	const bool was_whole = orphan_list_is_whole();

	return orphan_visit_data(orphan_free_mutexes) || was_whole || orphan_list_is_whole();
}

static int orphan_read_depth(struct dl_phdr_info *object, size_t size, void *mutex)
{
	(void)object;
	(void)size;
	return (int)((pthread_mutex_t *)mutex)->__data.__count;
}

/* This thread may hold others too, but only the list's is held once more in a nested callback. */
__attribute__((no_sanitize("thread"))) static bool orphan_pick_list_lock(struct span data)
{
	const struct span aligned = span_inside(data, _Alignof(pthread_mutex_t));
	const pid_t self = libc_thread_id();

	for (char *at = aligned.start; at + sizeof(pthread_mutex_t) <= span_end(aligned);
	     at += _Alignof(pthread_mutex_t)) {
		volatile pthread_mutex_t *mutex = (pthread_mutex_t *)at;

		if (mutex->__data.__owner == self && orphan_is_held_mutex(mutex) &&
		    LIBC(dl_iterate_phdr)(orphan_read_depth, at) > (int)mutex->__data.__count) {
			list_lock = (pthread_mutex_t *)at;
			return true;
		}
	}
	return false;
}

static int orphan_search_while_listing(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)object;
	(void)size;
	(void)unused;
	orphan_visit_data(orphan_pick_list_lock);
	return 1;
}

void orphan_find_list_lock(void)
{
	LIBC(dl_iterate_phdr)(orphan_search_while_listing, NULL);
}

bool orphan_free_list_lock(void)
{
	if (!list_lock)
		return false;
	list_lock->__data.__owner = 0;
	list_lock->__data.__count = 0;
	list_lock->__data.__nusers = 0;
	list_lock->__data.__lock = 0;
	return _r_debug.r_state != RT_DELETE;
}
