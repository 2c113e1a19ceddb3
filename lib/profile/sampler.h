/* SPDX-License-Identifier: MIT */
/*
 * Sampling by bytes. The distance to the next sampled byte is drawn from an exponential distribution,
 * so every byte is as likely as any other, whatever the pattern of allocation.
 */
#ifndef FALLOW_PROFILE_SAMPLER_H
#define FALLOW_PROFILE_SAMPLER_H

#include "base/loader/loader.h"
#include "profile/store.h"

/* The sampling state of a thread, in malloc or in one heap. All zeros is a new one. */
struct sampler {
	size_t countdown; /* bytes that may be allocated before the sampled one */
	uint64_t random;
	uint32_t openings; /* the store's, when the countdown was drawn */
};

/* What an allocator keeps beside a sampled block. All zeros is none. */
struct sample {
	uint32_t site; /* its id */
	float size;
};

static inline bool sampler_is_on(void)
{
	/* Pairs with the store in profile_store_open(). */
	return unlikely(atomic_load_explicit(&profile_store.interval, memory_order_acquire));
}

/* Whether any block may have a sample. */
static inline bool sampler_has_been_on(void)
{
	return unlikely(relaxed_load(&profile_store.openings));
}

/* Has fork and purging look after the store. This must precede its first opening. */
void sampler_prepare(void);

/* Turns sampling on if FALLOW_PROFILE is set. It enters the loader. */
void sampler_start(void);

/*
 * Whether the caller may be a signal handler that has interrupted Fallow, and so must not allocate.
 * It needs a large stack, and makes a system call that a late filter may forbid.
 */
bool sampler_was_interrupted(void);

/* Whether an allocation of @size is to be sampled. */
bool sampler_count(struct sampler *sampler, size_t size);

/* Keeps the calling thread's allocations out of the profile, or lets them in. Returns the old state. */
bool sampler_set_paused(bool paused);

/* The caller holds no lock. @class_name is NULL for a block from malloc. */
struct sample sample_take(size_t size, struct caller caller, const char *class_name);

/* Does nothing for an empty sample. */
void sample_resize(struct sample *sample, size_t size);

static inline void sample_release(struct sample sample)
{
	sample_resize(&sample, 0);
}

#endif
