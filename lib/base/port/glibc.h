/* SPDX-License-Identifier: MIT */
/* port.h's functions on the GNU C library. */
#ifndef FALLOW_BASE_PORT_GLIBC_H
#define FALLOW_BASE_PORT_GLIBC_H

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>

#include "base/compiler.h"

#define PORT_IS_GLIBC 1
#define PORT_CAN_LOCK_STREAMS 1
#define PORT_REALLOC_FREES_FOR_ZERO 1
#define PORT_ALIGNED_ALLOC_IS_STRICT __GLIBC_PREREQ(2, 38)

/* It exports these without a header. */
void glibc_lock_streams(void) __asm__("_IO_list_lock");
void glibc_unlock_streams(void) __asm__("_IO_list_unlock");
void glibc_reset_streams_lock(void) __asm__("_IO_list_resetlock");
int glibc_at_fork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
		  void *owner) __asm__("__register_atfork");

/* What dlclose() knows a plug-in's handlers by. */
extern void *glibc_own_handle __asm__("__dso_handle") __attribute__((weak));

/* getpagesize() under a name that no preload wraps. Only <sys/shm.h> declares it. */
int glibc_page_size(void) __asm__("__getpagesize");

static inline const struct link_map *port_first_object(void)
{
	return _r_debug.r_map;
}

/* glibc's loader always puts the program in the auxiliary vector. */
static inline struct port_segments port_header_segments(UNUSED const struct link_map *object)
{
	return (struct port_segments){ NULL, 0 };
}

static inline const struct link_map *port_object_at(const void *address)
{
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
}

/* A better-known function may have its address in the program, or in a library that replaces it. */
static inline const struct link_map *port_libc(void)
{
	return port_object_at(glibc_reset_streams_lock);
}

static inline bool port_is_single_threaded(void)
{
	return __libc_single_threaded;
}

/* Only the new thread blocks signals: a collector may be stopping the caller with one. */
static inline int port_begin_masked_start(pthread_attr_t *attributes, UNUSED sigset_t *own_mask)
{
	sigset_t all;

	sigfillset(&all);
	return pthread_attr_setsigmask_np(attributes, &all);
}

static inline void port_end_masked_start(UNUSED const sigset_t *own_mask)
{
}

static inline _Atomic unsigned int *port_mutex_word(pthread_mutex_t *mutex)
{
	return (_Atomic unsigned int *)&mutex->__data.__lock;
}

/* fork() empties the child's list of robust mutexes. */
static inline void port_forget_inherited_mutex(UNUSED pthread_mutex_t *mutex, UNUSED pid_t self)
{
}

/* pthread_atfork() is a stub that needs the start files, which Fallow's shared libraries do without. */
static inline int port_at_fork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			       bool may_unload)
{
	__asm__(".weak __dso_handle\n.hidden __dso_handle");
	return glibc_at_fork(prepare, parent, child,
			     may_unload && &glibc_own_handle ? glibc_own_handle : NULL);
}

static inline void stream_list_lock(void)
{
	glibc_lock_streams();
}

static inline void stream_list_unlock(void)
{
	glibc_unlock_streams();
}

static inline void stream_list_reset_lock(void)
{
	glibc_reset_streams_lock();
}

/* A handler that a destructor registers runs once every library's destructors have. */
static inline void port_call_last(void (*function)(int status, void *unused))
{
	if (on_exit(function, NULL))
		function(EXIT_SUCCESS, NULL);
}

/* strerror() may load a translation. */
static inline const char *port_error_text(int number)
{
	return strerrordesc_np(number);
}

static inline size_t port_page_size(void)
{
	return (size_t)glibc_page_size();
}

static inline int port_get_cpu(unsigned int *cpu, unsigned int *node)
{
	return getcpu(cpu, node);
}

static inline void port_forbid_writes_by_key(int key)
{
	pkey_set(key, PKEY_DISABLE_WRITE);
}

#endif
