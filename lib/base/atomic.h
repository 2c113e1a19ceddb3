/* SPDX-License-Identifier: MIT */
/* Short names for the atomic accesses that order nothing. */
#ifndef FALLOW_BASE_ATOMIC_H
#define FALLOW_BASE_ATOMIC_H

#include <stdatomic.h>

#define relaxed_load(object) atomic_load_explicit(object, memory_order_relaxed)
#define relaxed_store(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define relaxed_add(object, value) atomic_fetch_add_explicit(object, value, memory_order_relaxed)
#define relaxed_sub(object, value) atomic_fetch_sub_explicit(object, value, memory_order_relaxed)

#endif
