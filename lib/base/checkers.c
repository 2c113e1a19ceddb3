/* SPDX-License-Identifier: MIT */
/* A sanitizer's runtime is known by its functions. A build that is itself sanitized has no need to tell it anything. */
#include "base/checkers.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_MAKE_MEM_NOACCESS(start, size) 0
#define VALGRIND_MAKE_MEM_DEFINED(start, size) 0
#define VALGRIND_DISABLE_ERROR_REPORTING (void)0
#define VALGRIND_ENABLE_ERROR_REPORTING (void)0
#endif

#define RUNTIME(symbol) __asm__("__" #symbol) __attribute__((weak, visibility("default")))

void asan_poison(const void *start, size_t size) RUNTIME(asan_poison_memory_region);
void asan_unpoison(const void *start, size_t size) RUNTIME(asan_unpoison_memory_region);
struct fake_stack *asan_fake_stack(void) RUNTIME(asan_get_current_fake_stack);
void *asan_fake_frame(struct fake_stack *stack, uintptr_t address, char **start, char **end)
	RUNTIME(asan_addr_is_in_fake_stack);
void lsan_add_roots(const void *start, size_t size) RUNTIME(lsan_register_root_region);
void lsan_remove_roots(const void *start, size_t size) RUNTIME(lsan_unregister_root_region);
void tsan_init(void) RUNTIME(tsan_init);
void tsan_acquire(const void *key) RUNTIME(tsan_acquire);
void tsan_release(const void *key) RUNTIME(tsan_release);

struct checkers checkers;

void checkers_find(void)
{
	if (SANITIZED)
		return;
	/* Fallow's constructors come first of all, and clang's wrappers crash until this has been called. */
	if (tsan_init)
		tsan_init();
	checkers.is_valgrind = RUNNING_ON_VALGRIND;
	checkers.watch_memory = checkers.is_valgrind || asan_poison;
	checkers.watch_threads = tsan_acquire;
	checkers.any = checkers.watch_memory || checkers.watch_threads || lsan_add_roots;
}

void checkers_forbid(struct span bytes)
{
	if (checkers.is_valgrind)
		(void)VALGRIND_MAKE_MEM_NOACCESS(bytes.start, bytes.size);
	else if (checkers.watch_memory)
		asan_poison(bytes.start, bytes.size);
}

void checkers_allow(struct span bytes)
{
	if (checkers.is_valgrind)
		(void)VALGRIND_MAKE_MEM_DEFINED(bytes.start, bytes.size);
	else if (checkers.watch_memory)
		asan_unpoison(bytes.start, bytes.size);
}

void checkers_look_away(void)
{
	if (checkers.is_valgrind)
		VALGRIND_DISABLE_ERROR_REPORTING;
}

void checkers_look_back(void)
{
	if (checkers.is_valgrind)
		VALGRIND_ENABLE_ERROR_REPORTING;
}

void checkers_add_roots(struct span bytes)
{
	if (checkers.any && lsan_add_roots && bytes.size)
		lsan_add_roots(bytes.start, bytes.size);
}

void checkers_remove_roots(struct span bytes)
{
	if (checkers.any && lsan_remove_roots && bytes.size)
		lsan_remove_roots(bytes.start, bytes.size);
}

void checkers_release(const void *key)
{
	if (checkers.watch_threads)
		tsan_release(key);
}

void checkers_acquire(const void *key)
{
	if (checkers.watch_threads)
		tsan_acquire(key);
}

struct fake_stack *checkers_fake_stack(void)
{
	return asan_fake_stack ? asan_fake_stack() : NULL;
}

struct span checkers_fake_frame(struct fake_stack *stack, uintptr_t address)
{
	char *start, *end;

	return stack && asan_fake_frame(stack, address, &start, &end) ? span_between(start, end) :
									(struct span){ 0 };
}
