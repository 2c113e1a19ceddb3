/* SPDX-License-Identifier: MIT */
/* Recognises calls that the dynamic loader makes, without taking any of its locks. */
#include "base/loader/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/single_threaded.h>

#include "base/data/span.h"
#include "base/loader/exports.h"
#include "base/loader/libc.h"

bool loader_is_caller(struct caller caller)
{
	struct dl_find_object found;

	/* A static program has no loader, and an address of 0 for it. */
	return _r_debug.r_ldbase && _dl_find_object(caller.address, &found) == 0 &&
	       found.dlfo_link_map->l_addr == _r_debug.r_ldbase;
}

/* Other threads may be changing the data, but none of them writes this thread's id. */
__attribute__((no_sanitize("thread"))) static bool loader_data_has_own_mutex(struct span data)
{
	const struct span aligned = span_inside(data, _Alignof(pthread_mutex_t));
	const int self = libc_thread_id();

	for (char *at = aligned.start; at + sizeof(pthread_mutex_t) <= span_end(aligned);
	     at += _Alignof(pthread_mutex_t)) {
		const volatile pthread_mutex_t *mutex = (pthread_mutex_t *)at;

		if (mutex->__data.__owner == self && mutex->__data.__count &&
		    mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP)
			return true;
	}
	return false;
}

/* The loader exports no way to ask, but its locks are recursive mutexes in a few pages of data. */
static bool loader_has_own_mutex(void)
{
	char *base = (char *)_r_debug.r_ldbase;
	const ElfW(Ehdr) *header = (ElfW(Ehdr) *)base;

	if (!base)
		return false;
	for (size_t i = 0; i < header->e_phnum; i++) {
		const ElfW(Phdr) *segment = (ElfW(Phdr) *)(base + header->e_phoff) + i;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
		    loader_data_has_own_mutex(
			    (struct span){ base + segment->p_vaddr, segment->p_memsz }))
			return true;
	}
	return false;
}

bool loader_is_locked_here(void)
{
	return !__libc_single_threaded && loader_has_own_mutex();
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
	return loader_may_unload() && loader_has_own_mutex();
}
