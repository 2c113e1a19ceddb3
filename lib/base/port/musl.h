/* SPDX-License-Identifier: MIT */
/* port.h's functions on musl. */
#ifndef FALLOW_BASE_PORT_MUSL_H
#define FALLOW_BASE_PORT_MUSL_H

#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/compiler.h"
#include "base/kernel/syscall.h"

#define PORT_IS_GLIBC 0
#define PORT_CAN_LOCK_STREAMS 0
#define PORT_REALLOC_FREES_FOR_ZERO 0
#define PORT_ALIGNED_ALLOC_IS_STRICT 1

/* Constants that musl's headers lack, or did until lately. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef ACCESSPERMS
#define ACCESSPERMS 0777
#define DEFFILEMODE 0666
#endif
#define M_ARENA_TEST (-7)
#define M_ARENA_MAX (-8)

/* The loader exports this for debuggers. A static program has none. */
extern struct r_debug *musl_debug __asm__("_dl_debug_addr") __attribute__((weak));

static inline const struct link_map *port_first_object(void)
{
	return &musl_debug ? musl_debug->r_map : NULL;
}

static inline const struct link_map *musl_object_with_bias(uintptr_t bias)
{
	const struct link_map *object = port_first_object();

	while (object && object->l_addr != bias)
		object = object->l_next;
	return object;
}

/* Only a program that is not position-independent has no bias, and so no header there. */
static inline struct port_segments port_header_segments(const struct link_map *object)
{
	const ElfW(Ehdr) *header = (const void *)object->l_addr;

	if (!header)
		return (struct port_segments){ NULL, 0 };
	return (struct port_segments){ (const void *)(object->l_addr + header->e_phoff),
				       header->e_phnum };
}

static inline bool musl_object_holds(const struct link_map *object, const void *address)
{
	struct port_segments segments = port_header_segments(object);

	if (!segments.count)
		segments = (struct port_segments){ (const void *)getauxval(AT_PHDR),
						   getauxval(AT_PHNUM) };
	for (const ElfW(Phdr) *segment = segments.first; segments.count--; segment++) {
		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)address - object->l_addr - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

/* dl_iterate_phdr() would wait for a dlopen() that a signal has interrupted. musl unloads nothing. */
static inline const struct link_map *port_object_at(const void *address)
{
	const struct link_map *object = port_first_object();

	while (object && !musl_object_holds(object, address))
		object = object->l_next;
	return object;
}

/* The loader and the C library are one file. */
static inline const struct link_map *port_libc(void)
{
	return &musl_debug ? musl_object_with_bias(musl_debug->r_ldbase) : NULL;
}

/* musl does not say. */
static inline bool port_is_single_threaded(void)
{
	return false;
}

/* A thread inherits its starter's mask. A full set leaves out the signal that setuid() needs. */
static inline int port_begin_masked_start(UNUSED pthread_attr_t *attributes, sigset_t *own_mask)
{
	sigset_t all;

	sigfillset(&all);
	return (int)-sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, own_mask, sizeof(uint64_t));
}

static inline void port_end_masked_start(const sigset_t *own_mask)
{
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, own_mask, NULL, sizeof(uint64_t));
}

static inline _Atomic unsigned int *port_mutex_word(pthread_mutex_t *mutex)
{
	return (_Atomic unsigned int *)&mutex->__u.__vi[1];
}

/* The child keeps its list of robust mutexes, and locking this one again would make that a loop. */
static inline void port_forget_inherited_mutex(pthread_mutex_t *mutex, pid_t self)
{
	*port_mutex_word(mutex) = (unsigned int)self;
	pthread_mutex_unlock(mutex);
}

static inline int port_at_fork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			       UNUSED bool may_unload)
{
	return pthread_atfork(prepare, parent, child);
}

/* musl keeps that lock to itself. */
static inline void stream_list_lock(void)
{
}

static inline void stream_list_unlock(void)
{
}

static inline void stream_list_reset_lock(void)
{
}

/* Destructors come after the last handler, and a preload's are the last of them. */
static inline void port_call_last(void (*function)(int status, void *unused))
{
	function(EXIT_SUCCESS, NULL);
}

static inline const char *port_error_text(int number)
{
	return strerror(number);
}

static inline size_t port_page_size(void)
{
	return (size_t)getpagesize();
}

static inline int port_get_cpu(unsigned int *cpu, unsigned int *node)
{
	return sys_call(SYS_getcpu, cpu, node, NULL) ? -1 : 0;
}

/* Only the code space has a key, and it is not built on musl. */
static inline void port_forbid_writes_by_key(UNUSED int key)
{
}

#endif
