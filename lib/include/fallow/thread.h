/* SPDX-License-Identifier: MIT */
/*
 * What a thread does all the time: allocate, store and poll.
 *
 * Loads need no barrier. Every store to a slot of an object goes through one of the functions here,
 * except stores to a new object before the thread's next safepoint.
 */
#ifndef FALLOW_THREAD_H
#define FALLOW_THREAD_H

#include <fallow/heap.h>

FALLOW_BEGIN

/* Set in the header of an object whose stores the collector must hear of. */
#define FALLOW_HEADER_WATCHED 2

/* Allocation fetches the memory this far ahead, so that it is in the cache when it is zeroed. */
#define FALLOW_PREFETCH_DISTANCE 16384

struct fallow_ref_entry;

/**
 * struct fallow_thread - The part of an attached thread that the inline functions use.
 * @cursor: Where the next object goes. Everything from here to @limit is zeros.
 * @limit: Where inline allocation must stop.
 * @poll: Points at a word that is not zero when the thread should call fallow_safepoint_slow().
 * @handle_top: The next handle's entry.
 * @handle_limit: Where handles must stop.
 * @local_top: Likewise for local references.
 * @local_limit: Where they must stop.
 * @local_floor: Where the innermost frame began.
 * @serial: Tells one use of an entry from the next, in its top 16 bits.
 * @keys: For each kind of reference, what tells this thread's entries from others.
 */
struct fallow_thread {
	char *cursor;
	char *limit;
	const unsigned int *poll;
	struct fallow_ref_entry *handle_top;
	struct fallow_ref_entry *handle_limit;
	struct fallow_ref_entry *local_top;
	struct fallow_ref_entry *local_limit;
	struct fallow_ref_entry *local_floor;
	uintptr_t serial;
	uintptr_t keys[4];
};

/**
 * enum fallow_allocate_flag - Ways to change an allocation.
 * @FALLOW_ALLOCATE_TRY: Is no safepoint. Fails, without a callback, rather than collect.
 */
enum fallow_allocate_flag {
	FALLOW_ALLOCATE_TRY = 1,
};

/**
 * fallow_allocate_in() - Allocate an object in a given space.
 * @thread: The calling thread.
 * @type: Its class.
 * @length: How many elements it has.
 * @space: Young, old, non-movable or read-only. An object above two thirds of 256 KiB goes to the
 *	huge space, where it never moves and otherwise keeps the rules of the space asked for.
 *	Read-only objects are never traced, so they must not refer to any other kind.
 * @flags: Any of enum fallow_allocate_flag.
 *
 * Return: the object, zeroed but for its header and length; or NULL, see fallow_last_error().
 */
FALLOW_API void *fallow_allocate_in(struct fallow_thread *thread, const struct fallow_class *type,
				    size_t length, enum fallow_space space, unsigned int flags);

/**
 * fallow_allocate() - Allocate a young object of a class that has no elements.
 * @thread: The calling thread.
 * @type: Its class.
 *
 * Return: as fallow_allocate_in().
 */
FALLOW_INLINE void *fallow_allocate(struct fallow_thread *thread, const struct fallow_class *type)
{
	char *object = thread->cursor;
	uintptr_t end = (uintptr_t)object + type->fixed_size;

	if (__builtin_expect(end > (uintptr_t)thread->limit, 0))
		return fallow_allocate_in(thread, type, 0, FALLOW_SPACE_YOUNG, 0);
	thread->cursor = (char *)end;
	__builtin_prefetch((const void *)(end + FALLOW_PREFETCH_DISTANCE), 1, 2);
	((struct fallow_object *)(void *)object)->header = type->header;
	return object;
}

/**
 * fallow_allocate_array() - Allocate a young object of a class that has elements.
 * @thread: The calling thread.
 * @type: Its class.
 * @length: How many.
 *
 * Return: as fallow_allocate_in().
 */
FALLOW_INLINE void *fallow_allocate_array(struct fallow_thread *thread,
					  const struct fallow_class *type, size_t length)
{
	struct fallow_array *array = (struct fallow_array *)(void *)thread->cursor;
	uintptr_t end = ((uintptr_t)array + type->fixed_size + length * type->element_size + 7) &
			~(uintptr_t)7;

	if (__builtin_expect(length > UINT32_MAX || end > (uintptr_t)thread->limit, 0))
		return fallow_allocate_in(thread, type, length, FALLOW_SPACE_YOUNG, 0);
	thread->cursor = (char *)end;
	__builtin_prefetch((const void *)(end + FALLOW_PREFETCH_DISTANCE), 1, 2);
	array->object.header = type->header;
	array->length = length;
	return array;
}

/**
 * fallow_barrier_slow() - Tell the collector of a store that is about to be made.
 * @thread: The calling thread.
 * @object: An object whose header has %FALLOW_HEADER_WATCHED.
 * @slot: The slot in it, or in native memory that its trace callback reports.
 * @value: What will be stored.
 *
 * No barrier is a safepoint, and none can fail.
 */
FALLOW_API void fallow_barrier_slow(struct fallow_thread *thread, void *object,
				    const fallow_value *slot, fallow_value value);

/**
 * fallow_barrier() - Run the write barrier, before a store that the caller makes itself.
 * @thread: The calling thread.
 * @object: The object.
 * @slot: The slot.
 * @value: What will be stored.
 *
 * The store must write the whole word at once, since a marker may be reading it.
 * For a reference that has no slot, or whose slot is going away, pass a variable with its old value.
 */
FALLOW_INLINE void fallow_barrier(struct fallow_thread *thread, void *object,
				  const fallow_value *slot, fallow_value value)
{
	const uintptr_t *header = &((const struct fallow_object *)object)->header;

	if (__builtin_expect(
		    (__atomic_load_n(header, __ATOMIC_RELAXED) & FALLOW_HEADER_WATCHED) != 0, 0))
		fallow_barrier_slow(thread, object, slot, value);
}

/**
 * fallow_store() - Store into a slot, be it strong, weak or part of an ephemeron, with release order.
 * @thread: The calling thread.
 * @object: The object.
 * @slot: The slot.
 * @value: What to store.
 */
FALLOW_INLINE void fallow_store(struct fallow_thread *thread, void *object, fallow_value *slot,
				fallow_value value)
{
	fallow_barrier(thread, object, slot, value);
	__atomic_store_n(slot, value, __ATOMIC_RELEASE);
}

/**
 * fallow_exchange() - Store into a slot atomically, with sequential consistency.
 * @thread: The calling thread.
 * @object: The object.
 * @slot: The slot.
 * @value: What to store.
 *
 * Return: what the slot held.
 */
FALLOW_API fallow_value fallow_exchange(struct fallow_thread *thread, void *object,
					fallow_value *slot, fallow_value value);

/**
 * fallow_compare_exchange() - Likewise, if the slot holds what is expected.
 * @thread: The calling thread.
 * @object: The object.
 * @slot: The slot.
 * @expected: What it should hold. Receives what it did hold.
 * @value: What to store.
 *
 * Return: whether it was stored.
 */
FALLOW_API bool fallow_compare_exchange(struct fallow_thread *thread, void *object,
					fallow_value *slot, fallow_value *expected,
					fallow_value value);

/**
 * fallow_copy() - Store a run of values, as memmove() would.
 * @thread: The calling thread.
 * @object: The object that is written to.
 * @slots: The first of its slots to write.
 * @values: What to store, which may overlap them.
 * @count: How many.
 */
FALLOW_API void fallow_copy(struct fallow_thread *thread, void *object, fallow_value *slots,
			    const fallow_value *values, size_t count);

/**
 * fallow_fill() - Store one value into a run of slots.
 * @thread: The calling thread.
 * @object: The object.
 * @slots: The first of them.
 * @value: What to store.
 * @count: How many.
 */
FALLOW_API void fallow_fill(struct fallow_thread *thread, void *object, fallow_value *slots,
			    fallow_value value, size_t count);

/**
 * fallow_safepoint_slow() - Do whatever a thread has been asked to at its next safepoint.
 * @thread: The calling thread.
 */
FALLOW_API void fallow_safepoint_slow(struct fallow_thread *thread);

/**
 * fallow_safepoint() - Let a collection happen. Call it in every loop that may run long.
 * @thread: The calling thread.
 */
FALLOW_INLINE void fallow_safepoint(struct fallow_thread *thread)
{
	if (__builtin_expect(__atomic_load_n(thread->poll, __ATOMIC_RELAXED) != 0, 0))
		fallow_safepoint_slow(thread);
}

/**
 * fallow_blocking_begin() - Declare a call that may wait, so that shared collections do not.
 * @thread: The calling thread.
 *
 * It is a safepoint that lasts until fallow_blocking_end(). Meanwhile the thread may touch only the
 * data of pinned objects. Where stacks are scanned, use fallow_call_blocking() instead.
 */
FALLOW_API void fallow_blocking_begin(struct fallow_thread *thread);

/**
 * fallow_blocking_end() - End a blocking call, once no collection is running. It keeps errno.
 * @thread: The calling thread.
 */
FALLOW_API void fallow_blocking_end(struct fallow_thread *thread);

/**
 * fallow_call_blocking() - Run a function as a blocking call, above a stack that stays as it is.
 * @thread: The calling thread.
 * @function: The function. A C++ exception may leave it, and ends the blocking call.
 * @data: Passed to it.
 */
FALLOW_API void fallow_call_blocking(struct fallow_thread *thread, void (*function)(void *data),
				     void *data);

/**
 * fallow_no_safepoint_begin() - Assert that the thread reaches no safepoint for a while.
 * @thread: The calling thread.
 *
 * A collection in such a scope aborts. In the checked build, so does any allocation that could
 * have collected. Scopes nest.
 */
FALLOW_API void fallow_no_safepoint_begin(struct fallow_thread *thread);

/**
 * fallow_no_safepoint_end() - End the scope of a fallow_no_safepoint_begin().
 * @thread: The calling thread.
 */
FALLOW_API void fallow_no_safepoint_end(struct fallow_thread *thread);

FALLOW_END

#endif
