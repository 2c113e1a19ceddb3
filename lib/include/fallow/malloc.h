/* SPDX-License-Identifier: MIT */
/*
 * Fallow's malloc under its own names. Any thread may call these, and may free a block that
 * another allocated. Under libfallow-malloc.so, malloc() and fallow_malloc() share one heap.
 */
#ifndef FALLOW_MALLOC_H
#define FALLOW_MALLOC_H

#include <stddef.h>

#include <fallow/api.h>

/**
 * fallow_malloc() - Allocate a block.
 * @size: Bytes wanted. Zero gives a distinct block too.
 *
 * Return: a block aligned to 16 bytes, or NULL with errno set to ENOMEM.
 */
FALLOW_API void *fallow_malloc(size_t size) __attribute__((__malloc__, __alloc_size__(1)));

/**
 * fallow_calloc() - Allocate an array of zeros.
 * @count: Number of elements.
 * @size: Bytes in each.
 *
 * A large block's fresh pages are not touched, so a sparse array costs only what is used.
 *
 * Return: as fallow_malloc(). A product that overflows is ENOMEM.
 */
FALLOW_API void *fallow_calloc(size_t count, size_t size)
	__attribute__((__malloc__, __alloc_size__(1, 2)));

/**
 * fallow_realloc() - Change a block's size and keep its contents.
 * @block: The block, or NULL to allocate one.
 * @size: Bytes wanted. Zero frees @block and returns NULL.
 *
 * From 4 MiB, a block grows in place or has most of its pages remapped.
 *
 * Return: the block, which may have moved, or NULL with errno set to ENOMEM and @block untouched.
 */
FALLOW_API void *fallow_realloc(void *block, size_t size) __attribute__((__alloc_size__(2)));

/**
 * fallow_aligned_alloc() - Allocate a block at a multiple of an alignment.
 * @alignment: A power of two.
 * @size: Bytes wanted, which need not be a multiple of @alignment.
 *
 * Return: the block, or NULL with errno set to ENOMEM, or to EINVAL for a bad @alignment.
 */
FALLOW_API void *fallow_aligned_alloc(size_t alignment, size_t size)
	__attribute__((__malloc__, __alloc_size__(2)));

/**
 * fallow_free() - Free a block, leaving errno alone.
 * @block: The block, or NULL.
 *
 * Aborts with a message if it can tell that @block is already free or is not a block.
 */
FALLOW_API void fallow_free(void *block);

/**
 * fallow_usable_size() - Measure a block.
 * @block: The block, or NULL.
 *
 * Return: how many bytes of it may be used, at least what was asked for; 0 for NULL.
 */
FALLOW_API size_t fallow_usable_size(const void *block);

/**
 * fallow_trim() - Give free pages back to the kernel now, without waiting for them to idle.
 *
 * Return: the number of bytes given back.
 */
FALLOW_API size_t fallow_trim(void);

/**
 * fallow_malloc_check() - Check the allocator's own structures.
 *
 * Takes time in proportion to the heap, and holds up other threads' slow paths meanwhile. Aborts
 * with a message at the first inconsistency.
 */
FALLOW_API void fallow_malloc_check(void);

#endif
