/* SPDX-License-Identifier: MIT */
/*
 * C++'s twenty allocation operators, under their linker names.
 *
 * A program may replace the four basic ones and count on the standard's rule that the other sixteen
 * call them. So those make real calls, to whichever definitions the loader has chosen. The basic ones
 * in turn call a malloc() and a free() that come before Fallow's, as the C++ runtime's would.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/kernel/sys.h"
#include "malloc/fast.h"
#include "malloc/preload/export.h"
#include "malloc/preload/standard.h"

#define NEW_NOTHROW "_ZnwmRKSt9nothrow_t"
#define NEW_ARRAY_NOTHROW "_ZnamRKSt9nothrow_t"
#define NEW_ALIGNED_NOTHROW "_ZnwmSt11align_val_tRKSt9nothrow_t"
#define NEW_ARRAY_ALIGNED_NOTHROW "_ZnamSt11align_val_tRKSt9nothrow_t"

struct nothrow;

EXPORT void *new_object(size_t size) __asm__("_Znwm");
EXPORT void *new_array(size_t size) __asm__("_Znam");
EXPORT void *new_aligned(size_t size, size_t alignment) __asm__("_ZnwmSt11align_val_t");
EXPORT void *new_array_aligned(size_t size, size_t alignment) __asm__("_ZnamSt11align_val_t");
EXPORT void delete_object(void *block) __asm__("_ZdlPv");
EXPORT void delete_array(void *block) __asm__("_ZdaPv");
EXPORT void delete_aligned(void *block, size_t alignment) __asm__("_ZdlPvSt11align_val_t");
EXPORT void delete_array_aligned(void *block, size_t alignment) __asm__("_ZdaPvSt11align_val_t");

/* The alignment of the forms that take none. */
#define UNALIGNED 1

/* Set if the program has replaced nothing that the common forms call. They then run inline. */
static bool is_all_own;

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"
#define THROW_BAD_ALLOC "_ZSt17__throw_bad_allocv"

typedef void new_handler(void);

/* Bound at start in a C++ program, so that it needs no lookup once memory has run out. */
extern new_handler *linked_get_new_handler(void) __asm__(GET_NEW_HANDLER) __attribute__((weak));
extern void linked_throw_bad_alloc(void) __asm__(THROW_BAD_ALLOC) __attribute__((weak));

/*
 * The C++ runtime's own definition of @symbol, kept in @cached; or NULL. The preload links no runtime,
 * and a C program may have loaded one privately for one library.
 */
static COLD void *operator_in_runtime(void *_Atomic *cached, const char *symbol)
{
	static const char *const names[] = { "libstdc++.so.6", "libc++.so.1" };

	for (size_t i = 0; !*cached && i < ARRAY_SIZE(names); i++) {
		void *runtime = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);

		if (runtime)
			*cached = dlsym(runtime, symbol);
	}
	return *cached;
}

/* Calls the new-handler, which may throw. Returns false if there is none. */
static bool operator_call_new_handler(void)
{
	static void *_Atomic cached;
	new_handler *(*get)(void) = linked_get_new_handler;
	new_handler *handler;

	if (!get)
		get = (new_handler * (*)(void)) operator_in_runtime(&cached, GET_NEW_HANDLER);
	handler = get ? get() : NULL;
	if (handler)
		handler();
	return handler;
}

static _Noreturn void operator_throw_bad_alloc(void)
{
	static const char message[] =
		"fallow: out of memory, and no C++ runtime to throw bad_alloc\n";
	static void *_Atomic cached;
	void (*throw)(void) = linked_throw_bad_alloc;

	if (!throw)
		throw = (void (*)(void))operator_in_runtime(&cached, THROW_BAD_ALLOC);
	if (throw)
		throw();
	sys_call(SYS_write, STDERR_FILENO, message, strlen(message));
	abort();
}

static ALWAYS_INLINE void *operator_try_unaligned(size_t size, struct caller caller)
{
	return likely(STANDARD_IS_OWN(malloc)) ? fast_malloc(size, caller) :
						 malloc(size ? size : 1);
}

static void *operator_try(size_t size, size_t alignment, struct caller caller)
{
	if (alignment == UNALIGNED)
		return operator_try_unaligned(size, caller);
	if (!fast_is_power_of_two(alignment) || size > SIZE_MAX - alignment)
		return NULL;
	if (likely(STANDARD_IS_OWN(aligned_alloc)))
		return fast_aligned(alignment, size, caller);
	return aligned_alloc(alignment, align_up(size ? size : 1, alignment));
}

static COLD void *operator_persist(size_t size, size_t alignment, struct caller caller)
{
	void *block = NULL;

	while (!block) {
		if (!operator_call_new_handler())
			operator_throw_bad_alloc();
		block = operator_try(size, alignment, caller);
	}
	return block;
}

static NOINLINE void *operator_new_slowly(size_t size, size_t alignment, struct caller caller)
{
	void *block = operator_try(size, alignment, caller);

	return likely(block) ? block : operator_persist(size, alignment, caller);
}

static NOINLINE void *operator_refill(size_t size, size_t class, struct caller caller)
{
	void *block;

	if (!cache_pop_counted(fallow_thread_cache, class, size, &block))
		block = fallow_slow_refill(size, class, caller);
	return likely(block) ? block : operator_persist(size, UNALIGNED, caller);
}

static ALWAYS_INLINE void *operator_new(size_t size)
{
	void *block;

	if (unlikely(size > CLASS_TABLE_MAX || !is_all_own))
		return operator_new_slowly(size, UNALIGNED, CALLER);
	if (likely(cache_pop(fallow_thread_cache, class_from_table(size), &block)))
		return block;
	return operator_refill(size, class_from_table(size), CALLER);
}

static void *own_new_object(size_t size)
{
	return operator_new(size);
}

static void *own_new_array(size_t size)
{
	return likely(is_all_own) ? operator_new(size) : new_object(size);
}

static void *own_new_aligned(size_t size, size_t alignment)
{
	return operator_new_slowly(size, alignment, CALLER);
}

static void *own_new_array_aligned(size_t size, size_t alignment)
{
	return new_aligned(size, alignment);
}

void *new_object(size_t size) __attribute__((alias("own_new_object")));
void *new_array(size_t size) __attribute__((alias("own_new_array")));
void *new_aligned(size_t size, size_t alignment) __attribute__((alias("own_new_aligned")));
void *new_array_aligned(size_t size, size_t alignment)
	__attribute__((alias("own_new_array_aligned")));

/*
 * The nothrow forms must catch what a new-handler or a replacement throws, which C cannot. Unless
 * the first try succeeds, they go through the runtime's own forms, which call the plain ones.
 */
#define DEFINE_NOTHROW(name, symbol, unreplaced, plain)                                   \
	EXPORT void *name(size_t size, const struct nothrow *tag) __asm__(symbol);        \
	void *name(size_t size, const struct nothrow *tag)                                \
	{                                                                                 \
		static void *_Atomic cached;                                              \
		void *block = (unreplaced) ? operator_try_unaligned(size, CALLER) : NULL; \
                                                                                          \
		if (likely(block))                                                        \
			return block;                                                     \
		if (operator_in_runtime(&cached, symbol))                                 \
			return ((__typeof__(name) *)cached)(size, tag);                   \
		return (unreplaced) ? NULL : plain(size);                                 \
	}

#define DEFINE_ALIGNED_NOTHROW(name, symbol, unreplaced, plain)                            \
	EXPORT void *name(size_t size, size_t alignment,                                   \
			  const struct nothrow *tag) __asm__(symbol);                      \
	void *name(size_t size, size_t alignment, const struct nothrow *tag)               \
	{                                                                                  \
		static void *_Atomic cached;                                               \
		void *block = (unreplaced) ? operator_try(size, alignment, CALLER) : NULL; \
                                                                                           \
		if (likely(block))                                                         \
			return block;                                                      \
		if (operator_in_runtime(&cached, symbol))                                  \
			return ((__typeof__(name) *)cached)(size, alignment, tag);         \
		return (unreplaced) ? NULL : plain(size, alignment);                       \
	}

/* Through a volatile, or the compiler would take an alias for equal to its target. */
#define IS_OWN(name) (*(__typeof__(name) *volatile *)&(__typeof__(name) *){ name } == own_##name)

DEFINE_NOTHROW(new_nothrow, NEW_NOTHROW, IS_OWN(new_object), new_object)
DEFINE_NOTHROW(new_array_nothrow, NEW_ARRAY_NOTHROW, IS_OWN(new_object) && IS_OWN(new_array),
	       new_array)
DEFINE_ALIGNED_NOTHROW(new_aligned_nothrow, NEW_ALIGNED_NOTHROW, IS_OWN(new_aligned), new_aligned)
DEFINE_ALIGNED_NOTHROW(new_array_aligned_nothrow, NEW_ARRAY_ALIGNED_NOTHROW,
		       IS_OWN(new_aligned) && IS_OWN(new_array_aligned), new_array_aligned)

/* Frees the block here, or else makes the @call that the standard asks for. */
#define FREE_OR(call) (likely(is_all_own) ? fast_free(block, CALLER) : (call))

static void own_delete_object(void *block)
{
	FREE_OR(standard_release(block, CALLER));
}

static void own_delete_array(void *block)
{
	FREE_OR(delete_object(block));
}

void delete_object(void *block) __attribute__((alias("own_delete_object")));
void delete_array(void *block) __attribute__((alias("own_delete_array")));

__attribute__((constructor)) static void operators_init(void)
{
	is_all_own = STANDARD_IS_OWN(malloc) && STANDARD_IS_OWN(free) && IS_OWN(new_object) &&
		     IS_OWN(delete_object) && IS_OWN(delete_array);
}

void delete_aligned(void *block, UNUSED size_t alignment)
{
	standard_release(block, CALLER);
}

void delete_array_aligned(void *block, size_t alignment)
{
	delete_aligned(block, alignment);
}

#define DEFINE_DELETE(name, symbol, call, ...)                      \
	EXPORT void name(void *block, __VA_ARGS__) __asm__(symbol); \
	void name(void *block, __VA_ARGS__)                         \
	{                                                           \
		call;                                               \
	}

DEFINE_DELETE(delete_sized, "_ZdlPvm", FREE_OR(delete_object(block)), UNUSED size_t size)
DEFINE_DELETE(delete_array_sized, "_ZdaPvm", FREE_OR(delete_array(block)), UNUSED size_t size)
DEFINE_DELETE(delete_nothrow, "_ZdlPvRKSt9nothrow_t", delete_object(block),
	      UNUSED const struct nothrow *tag)
DEFINE_DELETE(delete_array_nothrow, "_ZdaPvRKSt9nothrow_t", delete_array(block),
	      UNUSED const struct nothrow *tag)
DEFINE_DELETE(delete_sized_aligned, "_ZdlPvmSt11align_val_t", delete_aligned(block, alignment),
	      UNUSED size_t size, size_t alignment)
DEFINE_DELETE(delete_array_sized_aligned, "_ZdaPvmSt11align_val_t",
	      delete_array_aligned(block, alignment), UNUSED size_t size, size_t alignment)
DEFINE_DELETE(delete_aligned_nothrow, "_ZdlPvSt11align_val_tRKSt9nothrow_t",
	      delete_aligned(block, alignment), size_t alignment, UNUSED const struct nothrow *tag)
DEFINE_DELETE(delete_array_aligned_nothrow, "_ZdaPvSt11align_val_tRKSt9nothrow_t",
	      delete_array_aligned(block, alignment), size_t alignment,
	      UNUSED const struct nothrow *tag)
