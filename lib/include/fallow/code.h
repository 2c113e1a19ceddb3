/* SPDX-License-Identifier: MIT */
/*
 * Memory for machine code, which no thread can write and execute at once. It needs no heap.
 *
 * Code is reserved, written and patched in a scope, and the scope's end publishes it all at once.
 * Any thread may use a space, and each scope belongs to the thread that began it. Only
 * fallow_code_find() and fallow_code_allow_reads() may be called from a signal handler.
 */
#ifndef FALLOW_CODE_H
#define FALLOW_CODE_H

#include <stddef.h>
#include <stdint.h>

#include <fallow/api.h>
#include <fallow/error.h>

struct fallow_code_space;
struct fallow_code_scope;

/**
 * enum fallow_code_mode - How code is kept from being written.
 * @FALLOW_CODE_AUTO: The first of the others that the processor and the process's policy allow.
 * @FALLOW_CODE_KEY: As in dual mode, but the second view has a protection key, which a scope unlocks
 *	for its own thread.
 * @FALLOW_CODE_MPROTECT: Code is written in a draft, and the scope's end puts that in place. Published
 *	code is patched only in a quiescent scope.
 * @FALLOW_CODE_DUAL: The pages are mapped a second time, and that view is always writable. The child
 *	of a fork that runs no atfork handlers has neither.
 */
enum fallow_code_mode {
	FALLOW_CODE_AUTO,
	FALLOW_CODE_KEY,
	FALLOW_CODE_MPROTECT,
	FALLOW_CODE_DUAL,
};

/**
 * struct fallow_code_options - How a space is set up. Zero is the default for every field.
 * @size: The size of this struct.
 * @range: The bytes of address space that it takes, from 1 MiB to the reach of a direct branch: 2 GiB
 *	on x86-64 and 128 MiB on arm64. The default is 128 MiB and 64 MiB.
 * @limit: The most bytes of pages that its code may take.
 * @near: An address that a direct branch must reach from anywhere in the space.
 * @mode: How it is protected.
 */
struct fallow_code_options {
	size_t size;
	size_t range;
	size_t limit;
	const void *near;
	enum fallow_code_mode mode;
};

/**
 * struct fallow_code - A block of code. Only @owner may be written.
 * @start: Where it runs. It is aligned to 64 bytes, and to a page if it is above 128 KiB.
 * @size: As it was reserved.
 * @name: A copy of its name, or NULL.
 * @owner: The caller's to use, and NULL at first; or the object from fallow_allocate_code().
 */
struct fallow_code {
	const void *start;
	size_t size;
	const char *name;
	void *owner;
};

/**
 * enum fallow_code_flag - What the caller promises of a scope.
 * @FALLOW_CODE_QUIESCENT: No other thread runs any of the space's code while the scope patches or
 *	ends. In mprotect mode, such a scope may patch, and fills the gaps between published blocks.
 */
enum fallow_code_flag {
	FALLOW_CODE_QUIESCENT = 1,
};

/**
 * struct fallow_code_stats - A space's figures.
 * @size: Set by the caller to the size of this struct.
 * @mode: The mode that it is in.
 * @start: Where its range begins.
 * @range_bytes: How long that is.
 * @limit_bytes: Its limit; SIZE_MAX for none.
 * @committed_bytes: In pages that hold code.
 * @used_bytes: In blocks, each counted up to its alignment.
 * @allocated_bytes: Total reserved, likewise.
 * @blocks: How many there are.
 * @toggles: Times that pages were made writable by mprotect().
 * @copied_bytes: Total published by UFFDIO_COPY, in pages that were never writable.
 */
struct fallow_code_stats {
	size_t size;
	enum fallow_code_mode mode;
	const void *start;
	uint64_t range_bytes;
	uint64_t limit_bytes;
	uint64_t committed_bytes;
	uint64_t used_bytes;
	uint64_t allocated_bytes;
	uint64_t blocks;
	uint64_t toggles;
	uint64_t copied_bytes;
};

/**
 * fallow_code_space_create() - Reserve a range of addresses for code.
 * @options: How to set it up, or NULL.
 * @error: Receives the cause of a failure, with any policy that stands in the way.
 *
 * Return: the space, or NULL.
 */
FALLOW_API struct fallow_code_space *
fallow_code_space_create(const struct fallow_code_options *options, struct fallow_error *error);

/**
 * fallow_code_space_destroy() - Free a space and all its code.
 * @space: The space, or NULL. It must have no open scope, and must not be a heap's.
 */
FALLOW_API void fallow_code_space_destroy(struct fallow_code_space *space);

/**
 * fallow_code_stats_read() - Read a space's figures.
 * @space: The space.
 * @stats: Receives them. Its @size must be set.
 *
 * Return: 0 or -EINVAL.
 */
FALLOW_API int fallow_code_stats_read(struct fallow_code_space *space,
				      struct fallow_code_stats *stats);

/**
 * fallow_code_begin() - Open a scope in which the calling thread may write code.
 * @space: The space.
 * @flags: Any of enum fallow_code_flag.
 * @error: Receives the cause of a failure.
 *
 * Scopes may nest or overlap, and each publishes its own blocks. A thread that is started from inside
 * one must call fallow_code_allow_reads(), or in key mode it inherits the right to write.
 *
 * Return: the scope, or NULL.
 */
FALLOW_API struct fallow_code_scope *
fallow_code_begin(struct fallow_code_space *space, unsigned int flags, struct fallow_error *error);

/**
 * fallow_code_reserve() - Give a block its address.
 * @scope: The scope that will publish it.
 * @size: Its bytes, which are trap instructions until they are written.
 * @name: For profilers, or NULL. The first 1,023 bytes are copied.
 * @error: Receives the cause of a failure: ENOMEM if the space is full.
 *
 * Return: the block, or NULL.
 */
FALLOW_API struct fallow_code *fallow_code_reserve(struct fallow_code_scope *scope, size_t size,
						   const char *name, struct fallow_error *error);

/**
 * fallow_code_writable() - Find where a new block's bytes are to be written.
 * @scope: The scope that reserved it.
 * @code: The block.
 *
 * Return: memory that may be read and written until the scope ends, and need not be where it runs.
 */
FALLOW_API void *fallow_code_writable(struct fallow_code_scope *scope,
				      const struct fallow_code *code);

/**
 * fallow_code_patch() - Change some bytes of a published block.
 * @scope: A scope in its space. The change is made at once, and every core sees it once this has ended.
 * @code: The block.
 * @offset: Where in it.
 * @bytes: What to put there.
 * @size: How many. An aligned 2, 4 or 8 are written by one store.
 * @error: Receives the cause of a failure.
 *
 * It must lead only to code that has been published already.
 *
 * Return: 0; or with nothing changed -EINVAL, -EBUSY in mprotect mode if the scope is not quiescent, or
 * the negative errno of mprotect().
 */
FALLOW_API int fallow_code_patch(struct fallow_code_scope *scope, const struct fallow_code *code,
				 size_t offset, const void *bytes, size_t size,
				 struct fallow_error *error);

/**
 * fallow_code_end() - Publish a scope's blocks and patches, so that any thread may run them.
 * @scope: The scope, which ends even if this fails.
 * @error: Receives the cause of a failure.
 *
 * Return: 0; or a negative errno, and then its blocks may only be freed, and other cores may be late to
 * see its patches.
 */
FALLOW_API int fallow_code_end(struct fallow_code_scope *scope, struct fallow_error *error);

/**
 * fallow_code_install() - Reserve, write and publish one block, in a scope of its own.
 * @space: The space.
 * @bytes: The instructions.
 * @size: How many bytes.
 * @name: For profilers, or NULL.
 * @error: Receives the cause of a failure.
 *
 * Return: the block, or NULL.
 */
FALLOW_API struct fallow_code *fallow_code_install(struct fallow_code_space *space,
						   const void *bytes, size_t size, const char *name,
						   struct fallow_error *error);

/**
 * fallow_code_free() - Free a block that no thread is running or will return to.
 * @code: The block, published or not; or NULL. No object may own it.
 */
FALLOW_API void fallow_code_free(struct fallow_code *code);

/**
 * fallow_code_find() - Find the published block around an address, in any space.
 * @address: Any address.
 *
 * It takes no lock, so a signal handler may call it. The answer holds for as long as the block does.
 *
 * Return: the block, or NULL.
 */
FALLOW_API struct fallow_code *fallow_code_find(const void *address);

/**
 * fallow_code_allow_reads() - Let the calling thread write code only in its own scopes.
 *
 * In key mode, a thread that was started inside a scope needs this to give up the right to write. One
 * that has left a signal handler by longjmp inside a scope needs it to have that right again.
 * Elsewhere it does nothing. Every thread can always read code.
 */
FALLOW_API void fallow_code_allow_reads(void);

#endif
