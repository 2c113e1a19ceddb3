/* SPDX-License-Identifier: MIT */
/* Short names for the atomic accesses that order nothing. */
#ifndef FALLOW_BASE_THREADS_ATOMIC_H
#define FALLOW_BASE_THREADS_ATOMIC_H

#include <stdatomic.h>
#include <stdint.h>

#define relaxed_load(object) atomic_load_explicit(object, memory_order_relaxed)
#define relaxed_store(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define relaxed_add(object, value) atomic_fetch_add_explicit(object, value, memory_order_relaxed)
#define relaxed_sub(object, value) atomic_fetch_sub_explicit(object, value, memory_order_relaxed)

/* Orders what comes before it with later stores. ThreadSanitizer has no model of a fence, and refuses one. */
static inline void release_fence(void)
{
#ifndef __SANITIZE_THREAD__
	atomic_thread_fence(memory_order_release);
#endif
}

/* Orders earlier loads with what comes after it. */
static inline void acquire_fence(void)
{
#ifndef __SANITIZE_THREAD__
	atomic_thread_fence(memory_order_acquire);
#endif
}

static inline void relaxed_raise(_Atomic uint64_t *object, uint64_t value)
{
	uint64_t old = relaxed_load(object);

	while (old < value &&
	       !atomic_compare_exchange_weak_explicit(object, &old, value, memory_order_relaxed,
						      memory_order_relaxed))
		;
}

#endif
