/* SPDX-License-Identifier: MIT */
/*
 * Managed objects, and the classes that describe them to the collector.
 *
 * An object is aligned to 8 bytes and begins with a struct fallow_object, or with a struct
 * fallow_array if its class has elements. A pointer to one is good until the thread's next
 * safepoint, such as an allocation without %FALLOW_ALLOCATE_TRY.
 */
#ifndef FALLOW_OBJECT_H
#define FALLOW_OBJECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <fallow/api.h>
#include <fallow/error.h>

FALLOW_BEGIN

struct fallow_thread;
struct fallow_visitor;

/**
 * typedef fallow_value - What a slot holds.
 *
 * The address of an object with any tag bits, or anything that the heap's tagging says is not a
 * reference. Zero is always allowed.
 */
typedef uintptr_t fallow_value;

/**
 * struct fallow_object - The header of every object.
 * @header: Bits 0 to 7 are Fallow's, 8 to 15 the embedder's, and the rest the class's address.
 */
struct fallow_object {
	uintptr_t header;
};

/**
 * struct fallow_array - The start of an object that has elements.
 * @object: Its header.
 * @length: How many elements follow its fixed part. Only fallow_shrink() may change it.
 */
struct fallow_array {
	struct fallow_object object;
	size_t length;
};

/* The bit for a member of a struct, in a struct fallow_layout. */
#define FALLOW_SLOT(type, member) (UINT64_C(1) << offsetof(type, member) / sizeof(fallow_value))

/**
 * struct fallow_layout - Which of 64 words are slots. Bit n stands for word n.
 * @strong: Slots that keep their objects alive.
 * @weak: Slots that are cleared when their objects become unreachable.
 * @ephemerons: Keys. The word after each is its value, which is kept alive only while the key is.
 * @natives: Not slots, but addresses outside the heap, which a snapshot translates.
 */
struct fallow_layout {
	uint64_t strong;
	uint64_t weak;
	uint64_t ephemerons;
	uint64_t natives;
};

/**
 * struct fallow_pointers - Which of 64 words hold plain addresses, whatever the heap's tagging.
 * @untagged: Words that point at the start of an object.
 * @interior: Words that point at any byte of an object, as a slice does. Not one past its end.
 *
 * Both keep their objects alive and follow them as they move, and stores to both need the barrier.
 * Either may also hold 0, or any address outside the heaps.
 */
struct fallow_pointers {
	uint64_t untagged;
	uint64_t interior;
};

/* The fixed_size that a class with an alignment of 16 shows. It sends inline allocation down the slow path. */
#define FALLOW_SIZE_NOT_INLINE ((size_t)1 << 30)

/* The highest id that a class may have. */
#define FALLOW_CLASS_ID_MAX 65535

/**
 * struct fallow_class_options - What the instances of a class look like.
 * @size: The size of this struct.
 * @name: For messages and reports. It is copied.
 * @fixed_size: Bytes in an instance before any elements, with its header; less than 2 GiB.
 * @fixed: The slots among them.
 * @element_size: Bytes in an element, less than 2 GiB; 0 if there are none.
 * @element: The slots in each element.
 * @trace: If set, reports an instance's further slots with fallow_visit() and its kin, before
 *	those above are updated. It runs only while the heap's threads are stopped, but on any thread,
 *	and perhaps twice at once for one object. It may read only its own object and objects that
 *	cannot move, and must cope with an instance that is still all zeros.
 * @trace_range: If set as well, a young collection asks only for the slots that have been stored
 *	to. It must report those of @trace's slots that lie among the @count words at @first, with
 *	the other half of any ephemeron and the pointers derived from those words, and may report
 *	more. The words may have ceased to be the object's. Every barrier must be given the real
 *	slot, also when references move to new slots.
 * @traces_concurrently: Whether @trace may also run while the heap's threads do, which shortens
 *	pauses. It must then cope with any store or collection that changes its object meanwhile,
 *	and report only aligned words that last as long as the object. Every reference that the
 *	object is given, or that moves to another of its slots, must pass a barrier. For a
 *	program counter, pass the object of its code.
 * @fixed_pointers: The plain addresses in the fixed part.
 * @element_pointers: Those in each element.
 * @alignment: Of an instance's header, wherever it moves: 8, which is the default, or 16.
 * @data: The class's word for the embedder.
 * @id: From 1 to %FALLOW_CLASS_ID_MAX, or 0 for none. It gives the class the same address in every
 *	process, which a snapshot needs to be mapped in place. No two classes may have it at once.
 */
struct fallow_class_options {
	size_t size;
	const char *name;
	size_t fixed_size;
	struct fallow_layout fixed;
	size_t element_size;
	struct fallow_layout element;
	void (*trace)(void *object, struct fallow_visitor *visitor);
	void (*trace_range)(void *object, struct fallow_visitor *visitor, const fallow_value *first,
			    size_t count);
	bool traces_concurrently;
	uintptr_t data;
	struct fallow_pointers fixed_pointers;
	struct fallow_pointers element_pointers;
	size_t alignment;
	size_t id;
};

/**
 * struct fallow_class - The part of a class that the inline functions read.
 * @header: A new instance's header.
 * @fixed_size: As given, but rounded up to 8 if there are no elements; or
 *	%FALLOW_SIZE_NOT_INLINE.
 * @element_size: As given.
 * @object: The managed object that the class is, or NULL.
 * @data: The embedder's, such as a table of methods. No other field may be written.
 */
struct fallow_class {
	uintptr_t header;
	size_t fixed_size;
	size_t element_size;
	void *object;
	uintptr_t data;
};

/**
 * fallow_class_create() - Register a class, which any heap may then use.
 * @options: Its description.
 * @error: Receives the cause of a failure.
 *
 * Return: the class, or NULL.
 */
FALLOW_API struct fallow_class *fallow_class_create(const struct fallow_class_options *options,
						    struct fallow_error *error);

/**
 * fallow_class_destroy() - Free a class that no heap has an instance of, even an unreachable one.
 * @type: The class, or NULL. It must not have been given an object.
 */
FALLOW_API void fallow_class_destroy(struct fallow_class *type);

/**
 * fallow_class_set_object() - Make a class a managed object.
 * @thread: The calling thread.
 * @type: A class that has no object yet, and no instances but @object itself.
 * @object: A non-movable, read-only or restored object, which may be an instance of @type.
 * @error: Receives the cause of a failure.
 *
 * Every instance then keeps @object alive. The class is freed after @object has died, and after the
 * deleters of its last instances have run. Only heaps that may refer to @object may use it.
 *
 * Return: 0 or -EINVAL.
 */
FALLOW_API int fallow_class_set_object(struct fallow_thread *thread, struct fallow_class *type,
				       void *object, struct fallow_error *error);

/**
 * fallow_class_name() - Name a class.
 * @type: The class.
 *
 * Return: a string that lasts as long as the class.
 */
FALLOW_API const char *fallow_class_name(const struct fallow_class *type);

/**
 * fallow_class_of() - Find an object's class.
 * @object: The object.
 *
 * Return: the class.
 */
FALLOW_INLINE const struct fallow_class *fallow_class_of(const void *object)
{
	const uintptr_t *header = &((const struct fallow_object *)object)->header;

	return (const struct fallow_class *)(__atomic_load_n(header, __ATOMIC_RELAXED) >> 16);
}

/**
 * fallow_object_bits() - Find the eight bits of a header that are the embedder's.
 * @object: The object.
 *
 * Return: the byte, which starts at zero and moves with the object.
 */
FALLOW_INLINE unsigned char *fallow_object_bits(void *object)
{
	return (unsigned char *)object + 1;
}

/**
 * fallow_object_size() - Measure an object.
 * @object: The object.
 *
 * Return: the bytes that it occupies.
 */
FALLOW_API size_t fallow_object_size(const void *object);

/**
 * fallow_object_hash() - Give an object's identity hash, which does not change when it moves.
 * @object: The object. It grows by a word if it moves afterwards.
 *
 * Return: 64 well-mixed bits.
 */
FALLOW_API uint64_t fallow_object_hash(void *object);

/**
 * fallow_shrink() - Shorten an array where it is.
 * @thread: The calling thread. No other may be using the array.
 * @array: An object that has elements. It must be neither read-only nor restored.
 * @length: How many it keeps.
 *
 * It is no safepoint. The rest is freed by the next collection that the array takes part in, and an
 * interior pointer into the rest must not be used again.
 *
 * Return: 0, -EINVAL or -ENOMEM; see fallow_last_error().
 */
FALLOW_API int fallow_shrink(struct fallow_thread *thread, void *array, size_t length);

/**
 * fallow_object_set_class() - Give an object another class.
 * @thread: The calling thread. No other may be using the object, unless the layouts are the same.
 * @object: The object. If it is restored, the two classes must have the same layout and no objects.
 *	It must not be read-only.
 * @type: A class with the same sizes and alignment as the present one.
 *
 * The words that are slots of either class must hold values that such a slot may. The object keeps its
 * hash and the embedder's bits.
 *
 * If the two layouts or callbacks differ this is a safepoint, through which @object stays where it is.
 * For an old object it then ends any concurrent marking, by a collection in one pause.
 *
 * Return: 0, -EINVAL, or -EBUSY if that collection is forbidden; see fallow_last_error().
 */
FALLOW_API int fallow_object_set_class(struct fallow_thread *thread, void *object,
				       const struct fallow_class *type);

/**
 * fallow_pin() - Keep an object alive and where it is, for a system call or native code.
 * @thread: The calling thread.
 * @object: The object. Pins are counted.
 *
 * Return: 0 or -ENOMEM.
 */
FALLOW_API int fallow_pin(struct fallow_thread *thread, void *object);

/**
 * fallow_unpin() - Undo one fallow_pin().
 * @thread: The calling thread.
 * @object: The object.
 */
FALLOW_API void fallow_unpin(struct fallow_thread *thread, void *object);

/**
 * fallow_visit() - Report a strong slot, from a trace or root callback.
 * @visitor: The callback's argument.
 * @slot: The slot. It is up to date when this returns.
 */
FALLOW_API void fallow_visit(struct fallow_visitor *visitor, fallow_value *slot);

/**
 * fallow_visit_value() - Report a reference that is not in a slot, such as one embedded in code.
 * @visitor: The callback's argument.
 * @value: The reference.
 *
 * Return: the reference as it is now. The caller must put it back if it has changed.
 */
FALLOW_API fallow_value fallow_visit_value(struct fallow_visitor *visitor, fallow_value value);

/**
 * fallow_visit_derived() - Report a pointer that lies at some distance from an object.
 * @visitor: The callback's argument.
 * @base: A reference to the object, read before anything has reported its slot. The root callback
 *	runs before Fallow's own roots are updated.
 * @derived: The pointer, which is moved as far as the object is.
 */
FALLOW_API void fallow_visit_derived(struct fallow_visitor *visitor, fallow_value base,
				     uintptr_t *derived);

/**
 * fallow_visit_weak() - Report a weak slot.
 * @visitor: The callback's argument.
 * @slot: The slot. It may be updated or cleared at any time until the collection ends.
 */
FALLOW_API void fallow_visit_weak(struct fallow_visitor *visitor, fallow_value *slot);

/**
 * fallow_visit_ephemeron() - Report a value that is alive only while its key is.
 * @visitor: The callback's argument.
 * @key: The key's slot. Both slots are cleared once the key has died.
 * @value: The value's slot. Either may be written at any time until the collection ends.
 */
FALLOW_API void fallow_visit_ephemeron(struct fallow_visitor *visitor, fallow_value *key,
				       fallow_value *value);

FALLOW_END

#endif
