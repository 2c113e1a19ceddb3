/* SPDX-License-Identifier: MIT */
/* Headers, tagged values and classes, as the collector sees them. */
#ifndef FALLOW_HEAP_OBJECTS_OBJECT_H
#define FALLOW_HEAP_OBJECTS_OBJECT_H

#include <fallow/thread.h>

#include "gc/metadata.h"

#define HEADER_CLASS_SHIFT 16

/* A larger object has a huge block to itself. Among others it would leave too much of a block empty. */
#define OBJECT_MOVABLE_MAX (64 * KIB)

/* From here it also counts towards the huge space, and not the one that it was asked of. */
#define OBJECT_HUGE_SPACE_MIN (GC_BLOCK_SIZE / 3 * 2 / WORD * WORD + WORD)

enum header_flag {
	HEADER_FORWARDED = 1, /* the class's place holds the object's new address */
	HEADER_BARRIER = FALLOW_HEADER_WATCHED, /* a store takes the barrier's slow path */
	HEADER_HASHED = 4,
	HEADER_HASH_STORED = 8, /* in one more word at the end */
	HEADER_CODE = 16,
	HEADER_GAP = 32,    /* it is no object: the class's place holds how many bytes are unused */
	HEADER_LOCKED = 64, /* by a tracer that may move it, in a parallel young collection */
	HEADER_PADDED = 128, /* see padding.h */
};

_Static_assert(HEADER_HASH_STORED == WORD, "object_size() adds the flag's value");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the flags are the header's first byte");

#define CLASS_MAGIC 0x636c6173U

/* A struct fallow_layout and a struct fallow_pointers together. */
struct layout {
	uint64_t strong;
	uint64_t weak;
	uint64_t ephemerons;
	uint64_t natives;
	uint64_t untagged;
	uint64_t interior;
};

struct class
{
	struct fallow_class public;
	size_t fixed_size;
	struct layout fixed;
	bool has_pointers;
	bool has_slots;
	bool is_plain;	       /* all that it refers to is in fixed.strong */
	bool is_all_strong;    /* no slot is weak or a plain address, and no callback hides any */
	bool traces_in_pauses; /* it has a callback, which must not run beside the program */
	bool is_transient;     /* no snapshot may have an instance */
	unsigned int magic;
	struct layout element;
	void (*trace)(void *object, struct fallow_visitor *visitor);
	void (*trace_range)(void *object, struct fallow_visitor *visitor, const fallow_value *first,
			    size_t count);
	struct class *next; /* among its heap's, if it has an object */
	char name[];
};

struct tagging {
	fallow_value mask;
	fallow_value tag;
	fallow_value address_mask;
	fallow_value cleared;
	bool refers_outside;
};

/* The object that @value refers to; or NULL, also if that lies outside the heaps. */
static ALWAYS_INLINE struct fallow_object *value_object(const struct tagging *tagging,
							fallow_value value)
{
	if ((value & tagging->mask) != tagging->tag)
		return NULL;
	if (unlikely(tagging->refers_outside) &&
	    !gc_metadata_find_block(value & tagging->address_mask))
		return NULL;
	return (struct fallow_object *)(value & tagging->address_mask);
}

/* @value, which refers to @from, with the same tag on @to. */
static ALWAYS_INLINE fallow_value value_moved(fallow_value value, const struct fallow_object *from,
					      const struct fallow_object *to)
{
	return value ^ (uintptr_t)from ^ (uintptr_t)to;
}

/* Markers set flags while others read the header. */
static ALWAYS_INLINE uintptr_t object_header(const struct fallow_object *object)
{
	return __atomic_load_n(&object->header, __ATOMIC_RELAXED);
}

/* Reads a slot or header that the program may be writing, with plain stores. */
RACY static inline uintptr_t word_peek(const uintptr_t *word)
{
	return *(const volatile uintptr_t *)word;
}

/* For the one thread that may change an object's flags, or for several that set the same ones. */
static ALWAYS_INLINE void object_set_flags(struct fallow_object *object, uintptr_t header)
{
	__atomic_store_n((unsigned char *)object, (unsigned char)header, __ATOMIC_RELAXED);
}

static inline void object_make_gap(struct span unused)
{
	*(uintptr_t *)unused.start = unused.size << HEADER_CLASS_SHIFT | HEADER_GAP;
}

static ALWAYS_INLINE const struct class *header_class(uintptr_t header)
{
	return (const struct class *)(header >> HEADER_CLASS_SHIFT);
}

static ALWAYS_INLINE struct fallow_object *header_forwarding(uintptr_t header)
{
	return (struct fallow_object *)(header >> HEADER_CLASS_SHIFT);
}

static inline const struct class *object_class(const struct fallow_object *object)
{
	return header_class(word_peek(&object->header));
}

static ALWAYS_INLINE size_t object_length(const struct fallow_object *object)
{
	return ((const struct fallow_array *)object)->length;
}

static ALWAYS_INLINE size_t object_size(const struct fallow_object *object, uintptr_t header)
{
	const struct class *class = header_class(header);
	size_t size = class->fixed_size + (header & HEADER_HASH_STORED);

	if (likely(!class->public.element_size))
		return size;
	return align_up(size + object_length(object) * class->public.element_size, WORD);
}

static ALWAYS_INLINE fallow_value *object_element(struct fallow_object *object,
						  const struct class *class, size_t index)
{
	return (fallow_value *)((char *)object + class->fixed_size +
				index * class->public.element_size);
}

static inline uint64_t layout_pointers(const struct layout *layout)
{
	return layout->untagged | layout->interior;
}

static inline uint64_t layout_slots(const struct layout *layout)
{
	return layout->strong | layout->weak | layout->ephemerons | layout->ephemerons << 1 |
	       layout_pointers(layout);
}

/* Whether @word is one of @object's that the masks for its @fixed part and for each @element have. */
static inline bool object_has_word_in(const struct fallow_object *object, const uintptr_t *word,
				      uint64_t fixed, uint64_t element)
{
	const struct class *class = object_class(object);
	const size_t step = class->public.element_size;
	size_t offset = (uintptr_t)word - (uintptr_t)object;

	if (offset < class->fixed_size)
		return offset / WORD < 64 && fixed >> offset / WORD & 1;
	offset -= class->fixed_size;
	if (!element || offset >= object_length(object) * step)
		return false;
	return step == WORD || (offset % step / WORD < 64 && element >> offset % step / WORD & 1);
}

/* Visits the words of @words that have a bit in @bits. */
#define for_each_slot(slot, words, bits)                                                   \
	for (fallow_value * slot, *slot##_base = (words); slot##_base; slot##_base = NULL) \
		for (uint64_t slot##_bits = (bits);                                        \
		     slot##_bits && ((slot) = slot##_base + __builtin_ctzl(slot##_bits));  \
		     slot##_bits &= slot##_bits - 1)

#endif
