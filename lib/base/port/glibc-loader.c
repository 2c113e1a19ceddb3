/* SPDX-License-Identifier: MIT */
/* The loader exports none of its locks. They are recursive mutexes, found by searching its data. */
#include "base/loader/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/single_threaded.h>

#include "base/kernel/sys.h"
#include "base/loader/exports.h"
#include "base/loader/libc.h"

/* Linux's PID_MAX_LIMIT */
#define THREAD_ID_MAX (1 << 22)

static pthread_mutex_t *list_lock;

/* The RACY functions read the loader's data without its locks, while other threads may be changing it. */

#define for_each_held_mutex(mutex) \
	for (volatile pthread_mutex_t *mutex = NULL; ((mutex) = loader_next_held_mutex(mutex));)

bool loader_is_caller(struct caller caller)
{
	struct dl_find_object found;

	/* A static program has no loader, and an address of 0 for it. */
	return _r_debug.r_ldbase && _dl_find_object(caller.address, &found) == 0 &&
	       found.dlfo_link_map->l_addr == _r_debug.r_ldbase;
}

/* The next thing past @after in the loader's writable segments that may be a held recursive mutex. */
RACY static volatile pthread_mutex_t *loader_next_held_mutex(const volatile pthread_mutex_t *after)
{
	const size_t step = _Alignof(pthread_mutex_t);
	char *base = (char *)_r_debug.r_ldbase;
	const ElfW(Ehdr) *header = (ElfW(Ehdr) *)base;

	for (size_t i = 0; base && i < header->e_phnum; i++) {
		const ElfW(Phdr) *segment = (ElfW(Phdr) *)(base + header->e_phoff) + i;
		const uintptr_t start = (uintptr_t)base + segment->p_vaddr;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		for (uintptr_t at = size_max(align_up(start, step), (uintptr_t)after + step);
		     at + sizeof(pthread_mutex_t) <= start + segment->p_memsz; at += step) {
			volatile pthread_mutex_t *mutex = (pthread_mutex_t *)at;

			if (mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP &&
			    mutex->__data.__count)
				return mutex;
		}
	}
	return NULL;
}

/* No other thread writes this thread's id, so the answer is exact. */
RACY bool loader_is_entered(void)
{
	const pid_t self = libc_thread_id();

	for_each_held_mutex(mutex)
	{
		if (mutex->__data.__owner == self)
			return true;
	}
	return false;
}

bool loader_is_locked_here(void)
{
	return !__libc_single_threaded && loader_is_entered();
}

bool loader_is_own_code(void *address)
{
	/* An instance has these, from order.awk. */
	extern char instance_code[] __attribute__((weak, visibility("hidden")));
	extern char instance_code_end[] __attribute__((weak, visibility("hidden")));

	if (instance_code)
		return span_contains(span_between(instance_code, instance_code_end), address);
	return exports_object_at(address) == exports_object_at(loader_is_own_code);
}

bool loader_may_unload(void)
{
	const struct link_map *own = exports_object_at(loader_may_unload);

	if (!own || !own->l_name[0])
		return false;
	for (const ElfW(Dyn) *entry = own->l_ld; entry->d_tag; entry++) {
		if (entry->d_tag == DT_FLAGS_1 && (entry->d_un.d_val & DF_1_NODELETE))
			return false;
	}
	return true;
}

/* dlclose() runs destructors with its lock held, and exit() does not. */
bool loader_is_unloading(void)
{
	return loader_may_unload() && loader_is_entered();
}

/* A stricter test, for callers that will write to @mutex. */
RACY static bool loader_is_surely_mutex(const volatile pthread_mutex_t *mutex)
{
	return (mutex->__data.__lock == 1 || mutex->__data.__lock == 2) &&
	       mutex->__data.__nusers == 1 && mutex->__data.__owner > 0 &&
	       mutex->__data.__owner <= THREAD_ID_MAX && !mutex->__data.__list.__prev &&
	       !mutex->__data.__list.__next;
}

static bool loader_list_is_consistent(void)
{
	return __atomic_load_n(&_r_debug.r_state, __ATOMIC_ACQUIRE) == RT_CONSISTENT;
}

RACY bool loader_recover_from_fork(void)
{
	bool is_usable = loader_list_is_consistent();

	for_each_held_mutex(mutex)
	{
		int owner = mutex->__data.__owner;

		if (!owner || !loader_is_surely_mutex(mutex))
			continue;
		/* The exchange fails if the owner unlocked and exited, or another thread is here too. */
		if (sys_call(SYS_tgkill, sys_call(SYS_getpid), owner, 0) != -ESRCH ||
		    !__atomic_compare_exchange_n(&mutex->__data.__owner, &owner, 0, false,
						 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
			is_usable = true; /* a living thread is in the loader, and will finish */
			continue;
		}
		mutex->__data.__count = 0;
		mutex->__data.__nusers = 0;
		__atomic_store_n(&mutex->__data.__lock, 0, __ATOMIC_RELEASE);
		sys_futex_wake_all((_Atomic unsigned int *)mutex);
	}
	return is_usable || loader_list_is_consistent();
}

static int loader_read_depth(UNUSED struct dl_phdr_info *object, UNUSED size_t size, void *mutex)
{
	return (int)((pthread_mutex_t *)mutex)->__data.__count;
}

/* This thread may hold other locks too, but a nested dl_iterate_phdr() deepens only the list lock. */
RACY static int loader_pick_list_lock(UNUSED struct dl_phdr_info *object, UNUSED size_t size,
				      UNUSED void *unused)
{
	for_each_held_mutex(mutex)
	{
		if (mutex->__data.__owner == libc_thread_id() && loader_is_surely_mutex(mutex) &&
		    LIBC(dl_iterate_phdr)(loader_read_depth, (void *)mutex) >
			    (int)mutex->__data.__count) {
			list_lock = (pthread_mutex_t *)mutex;
			break;
		}
	}
	return 1;
}

void loader_find_list_lock(void)
{
	LIBC(dl_iterate_phdr)(loader_pick_list_lock, NULL);
}

bool loader_free_list_lock(void)
{
	if (!list_lock)
		return false;
	list_lock->__data.__owner = 0;
	list_lock->__data.__count = 0;
	list_lock->__data.__nusers = 0;
	list_lock->__data.__lock = 0;
	return _r_debug.r_state != RT_DELETE;
}
