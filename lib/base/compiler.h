/* SPDX-License-Identifier: MIT */
/* Attributes, units and arithmetic that every part uses. */
#ifndef FALLOW_BASE_COMPILER_H
#define FALLOW_BASE_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNUSED __attribute__((unused))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))

/* Whether Fallow itself is built with ThreadSanitizer or AddressSanitizer. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED (__has_feature(thread_sanitizer) || __has_feature(address_sanitizer))
#else
#define SANITIZED 0
#endif

/* For a function that races on purpose, with code that ThreadSanitizer cannot be told about. */
#define RACY __attribute__((no_sanitize("thread")))

/* For a function that reads stacks, which have redzones and words that nothing has written. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

/* Exported under the FALLOW_PRIVATE version, for the preloads of the same build only. */
#define PRIVATE_API __attribute__((visibility("default")))

/* Initial-exec storage never calls malloc. All of it must fit in 64 bytes, or dlopen may fail. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define CACHE_LINE 64

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* What @macro expands to, as a string literal. */
#define STRINGIFY(macro) STRINGIFY_AS_WRITTEN(macro)
#define STRINGIFY_AS_WRITTEN(text) #text

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline size_t size_min(size_t a, size_t b)
{
	return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b)
{
	return a > b ? a : b;
}

static inline size_t size_clamp(size_t value, size_t low, size_t high)
{
	return size_min(size_max(value, low), high);
}

/* How far @a exceeds @b, or 0. */
static inline size_t size_excess(size_t a, size_t b)
{
	return a > b ? a - b : 0;
}

/* @value must not be 0. */
static inline unsigned int size_log2(size_t value)
{
	return 63U ^ (unsigned int)__builtin_clzl(value);
}

/* __builtin_popcountl() is a function call on baseline x86-64, which distributions build for. */
static inline size_t bits_count(uint64_t bits)
{
	bits -= bits >> 1 & UINT64_C(0x5555555555555555);
	bits = (bits & UINT64_C(0x3333333333333333)) + (bits >> 2 & UINT64_C(0x3333333333333333));
	bits = (bits + (bits >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
	return bits * UINT64_C(0x0101010101010101) >> 56;
}

/* Every @alignment below is a power of two. */
static inline size_t align_down(size_t value, size_t alignment)
{
	return value & ~(alignment - 1);
}

static inline size_t align_up(size_t value, size_t alignment)
{
	return align_down(value + alignment - 1, alignment);
}

static inline char *address_down(char *address, size_t alignment)
{
	return address - ((uintptr_t)address & (alignment - 1));
}

static inline char *address_up(char *address, size_t alignment)
{
	return address + (-(uintptr_t)address & (alignment - 1));
}

#endif
