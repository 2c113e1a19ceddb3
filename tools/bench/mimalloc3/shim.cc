// SPDX-License-Identifier: MIT
/*
 * Puts mimalloc 3 behind the standard names, which conda-forge's build does not export. Each
 * function compiles to one indirect jump, and the shim loads no C++ runtime.
 */
#include <new>

using std::align_val_t;
using std::nothrow_t;
using std::size_t;

/* Declares mi_NAME, and defines NAME to call it. */
#define FORWARD(type, name, parameters, arguments)     \
	extern "C" type mi_##name parameters noexcept; \
	extern "C" type name parameters noexcept       \
	{                                              \
		return mi_##name arguments;            \
	}

FORWARD(void *, malloc, (size_t size), (size))
FORWARD(void *, calloc, (size_t count, size_t size), (count, size))
FORWARD(void *, realloc, (void *block, size_t size), (block, size))
FORWARD(void *, reallocarray, (void *block, size_t count, size_t size), (block, count, size))
FORWARD(void, free, (void *block), (block))
FORWARD(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
FORWARD(void *, memalign, (size_t alignment, size_t size), (alignment, size))
FORWARD(int, posix_memalign, (void **block, size_t alignment, size_t size),
	(block, alignment, size))
FORWARD(void *, valloc, (size_t size), (size))
FORWARD(void *, pvalloc, (size_t size), (size))
FORWARD(size_t, malloc_usable_size, (void *block), (block))

extern "C" void *mi_new(size_t size);
extern "C" void *mi_new_aligned(size_t size, size_t alignment);
extern "C" void *mi_new_nothrow(size_t size) noexcept;
extern "C" void *mi_new_aligned_nothrow(size_t size, size_t alignment) noexcept;

/* Each of these defines both the plain and the array form. */
#define FORWARD_NEW(signature, call)   \
	void *operator new signature   \
	{                              \
		return call;           \
	}                              \
	void *operator new[] signature \
	{                              \
		return call;           \
	}

#define FORWARD_DELETE(...)                          \
	void operator delete(__VA_ARGS__) noexcept   \
	{                                            \
		mi_free(block);                      \
	}                                            \
	void operator delete[](__VA_ARGS__) noexcept \
	{                                            \
		mi_free(block);                      \
	}

FORWARD_NEW((size_t size), mi_new(size))
FORWARD_NEW((size_t size, const nothrow_t &) noexcept, mi_new_nothrow(size))
FORWARD_NEW((size_t size, align_val_t alignment),
	    mi_new_aligned(size, static_cast<size_t>(alignment)))
FORWARD_NEW((size_t size, align_val_t alignment, const nothrow_t &) noexcept,
	    mi_new_aligned_nothrow(size, static_cast<size_t>(alignment)))

FORWARD_DELETE(void *block)
FORWARD_DELETE(void *block, size_t)
FORWARD_DELETE(void *block, const nothrow_t &)
FORWARD_DELETE(void *block, align_val_t)
FORWARD_DELETE(void *block, size_t, align_val_t)
FORWARD_DELETE(void *block, align_val_t, const nothrow_t &)
