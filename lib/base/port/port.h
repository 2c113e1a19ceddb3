/* SPDX-License-Identifier: MIT */
/*
 * Everything in which glibc and musl differ. Each has a header here with the same inline functions,
 * which depend on nothing else of Fallow's, and source files whose names begin with its own.
 */
#ifndef FALLOW_BASE_PORT_PORT_H
#define FALLOW_BASE_PORT_PORT_H

#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* The head of the loader's list of objects. In a static program it may be NULL. */
static inline const struct link_map *port_first_object(void);

struct port_segments {
	const ElfW(Phdr) * first;
	size_t count;
};

/*
 * For when the auxiliary vector does not describe @object, as after musl's loader was run as a command.
 * There are none where the object's own header cannot be found.
 */
static inline struct port_segments port_header_segments(const struct link_map *object);

/* The object that @address lies in, or NULL. It does not allocate. */
static inline const struct link_map *port_object_at(const void *address);

/* The C library. In a static program it is the program itself, or NULL. */
static inline const struct link_map *port_libc(void);

/* True only if the process has never had a second thread. */
static inline bool port_is_single_threaded(void);

/* Has the next thread that is made with @attributes start with every signal blocked. */
static inline int port_begin_masked_start(pthread_attr_t *attributes, sigset_t *own_mask);
static inline void port_end_masked_start(const sigset_t *own_mask);

/* The futex of a robust, process-shared mutex, which holds its owner's id. */
static inline _Atomic unsigned int *port_mutex_word(pthread_mutex_t *mutex);

/* For the thread @self of a child, which held such a @mutex in the parent and will reuse it. */
static inline void port_forget_inherited_mutex(pthread_mutex_t *mutex, pid_t self);

/*
 * pthread_atfork(). Handlers that @may_unload are dropped at exit() too, even between the two halves
 * of another thread's fork.
 */
static inline int port_at_fork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			       bool may_unload);

/* The recursive lock on the list of streams, which fork() takes after its handlers have run. */
static inline void stream_list_lock(void);
static inline void stream_list_unlock(void);
static inline void stream_list_reset_lock(void);

/* For a destructor: has @function called as late in exit() as the C library allows. */
static inline void port_call_last(void (*function)(int status, void *unused));

/* strerror(), but sure not to allocate. NULL if @number is not known. */
static inline const char *port_error_text(int number);

static inline size_t port_page_size(void);

/* As getcpu() and pkey_set(). */
static inline int port_get_cpu(unsigned int *cpu, unsigned int *node);
static inline void port_forbid_writes_by_key(int key);

/* The number of live threads, the main thread included. 0 if it cannot be found. */
unsigned int port_count_threads(void);

/*
 * Each header also defines these:
 *
 * PORT_IS_GLIBC                  constructors get main()'s arguments, and malloc has glibc's other names
 * PORT_CAN_LOCK_STREAMS          stream_list_lock() works
 * PORT_REALLOC_FREES_FOR_ZERO    realloc(block, 0) returns NULL, and not a block
 * PORT_ALIGNED_ALLOC_IS_STRICT   aligned_alloc() refuses an alignment that is not a power of two
 */
#ifdef __GLIBC__
#include "base/port/glibc.h"
#else
#include "base/port/musl.h"
#endif

#endif
