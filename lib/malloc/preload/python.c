/* SPDX-License-Identifier: MIT */
/*
 * Takes the place of pymalloc, the allocator in which CPython keeps its small objects.
 *
 * However CPython is linked, loaded or started, it calls setlocale() for LC_CTYPE just before it
 * chooses its allocators and again just after, and has no interpreter yet. So the wrapper of that
 * function does the work. Other programs pay nothing at their start, and no child inherits anything.
 */
#include <locale.h>
#include <stdlib.h>

#include "base/loader/exports.h"
#include "malloc/fast.h"
#include "malloc/preload/export.h"
#include "preload/rebind.h"

/* The upper half of Py_Version. */
#define PYTHON_3_12 0x030c

/* PyMemAllocatorDomain */
enum python_domain {
	PYTHON_RAW,
	PYTHON_BUFFERS,
	PYTHON_OBJECTS,
};

/* PyMemAllocatorEx */
struct python_allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block);
};

/* PyStatus */
struct python_status {
	int is_failure;
	const char *function;
	const char *message;
	int exit_status;
};

/* CPython has exported all of these functions since version 3.8. */
struct python {
	const struct link_map *object;
	const char *(*allocator_name)(void);
	void *(*first_interpreter)(void);
	void (*get_allocator)(enum python_domain domain, struct python_allocator *allocator);
	void (*set_allocator)(enum python_domain domain, const struct python_allocator *allocator);
	void (*add_debug_hooks)(void);
};

/* Takes back the blocks that an embedder had from PyMem_Malloc() before it started Python. */
static struct python_allocator pymalloc;

static void *python_malloc(UNUSED void *context, size_t size)
{
	return fast_malloc(size, CALLER);
}

static void *python_calloc(UNUSED void *context, size_t count, size_t size)
{
	return fast_calloc(fast_product(count, size), CALLER);
}

/* For Python, a size of 0 keeps the block. */
static void *python_realloc(UNUSED void *context, void *block, size_t size)
{
	if (block && unlikely(!fast_slab_block_size(block) && !fallow_slow_owns(block)))
		return pymalloc.realloc(pymalloc.context, block, size);
	return fast_realloc(block, size ? size : 1, CALLER);
}

static void python_free(UNUSED void *context, void *block)
{
	if (likely(cache_try_free(block)) || !block)
		return;
	if (likely(fallow_slow_owns(block)))
		fallow_slow_free(block, CALLER);
	else
		pymalloc.free(pymalloc.context, block);
}

static bool python_find(struct python *python, const struct link_map *object)
{
	python->allocator_name = exports_address(object, "_PyMem_GetCurrentAllocatorName");
	if (!python->allocator_name)
		return false;
	python->object = object;
	python->first_interpreter = exports_address(object, "PyInterpreterState_Head");
	python->get_allocator = exports_address(object, "PyMem_GetAllocator");
	python->set_allocator = exports_address(object, "PyMem_SetAllocator");
	python->add_debug_hooks = exports_address(object, "PyMem_SetupDebugHooks");
	return python->first_interpreter && python->get_allocator && python->set_allocator &&
	       python->add_debug_hooks;
}

/*
 * The name of Python's allocators, or NULL. Version 3.12 reads it under a lock that does not exist
 * yet if the caller is an early Py_DecodeLocale(). Its own early functions make the same call.
 */
static const char *python_allocator_name(const struct python *python)
{
	const unsigned long *version = exports_address(python->object, "Py_Version");
	struct python_status (*make_locks)(void) =
		exports_address(python->object, "_PyRuntime_Initialize");

	if (version && *version >> 16 == PYTHON_3_12 && (!make_locks || make_locks().is_failure))
		return NULL;
	return python->allocator_name();
}

static bool python_user_has_chosen(void)
{
	const char *choice = getenv("PYTHONMALLOC");

	return choice && *choice && strcmp(choice, "malloc") != 0;
}

/* A program may define its own malloc, and an earlier preload may too. */
static bool python_malloc_is_fallow(const struct python *python)
{
	struct python_allocator raw;
	bool is_fallow;
	void *block;

	python->get_allocator(PYTHON_RAW, &raw);
	block = raw.malloc(raw.context, 1);
	is_fallow = fallow_slow_owns(block);
	raw.free(raw.context, block);
	return is_fallow;
}

/*
 * Replaces only pymalloc. A free-threaded build finds its objects by walking its own allocator's
 * heaps, and an allocator that has no name is the embedder's, or already this one.
 */
static void python_adopt(const struct python *python)
{
	const struct python_allocator fallow = { NULL, python_malloc, python_calloc, python_realloc,
						 python_free };
	const char *name = python->first_interpreter() ? NULL : python_allocator_name(python);
	/* -X dev undoes the first replacement, and puts checks in front of pymalloc. */
	const bool has_checks = name && pymalloc.free && !strcmp(name, "pymalloc_debug");

	if (!name || (!has_checks && strcmp(name, "pymalloc") != 0))
		return;
	if (python_user_has_chosen() || !python_malloc_is_fallow(python))
		return;
	if (!has_checks)
		python->get_allocator(PYTHON_OBJECTS, &pymalloc);
	python->set_allocator(PYTHON_BUFFERS, &fallow);
	python->set_allocator(PYTHON_OBJECTS, &fallow);
	if (has_checks)
		python->add_debug_hooks();
}

EXPORT char *setlocale(int category, const char *locale)
{
	static struct wrapper wrapper = { .name = "setlocale" };
	struct python python;

	if (category == LC_CTYPE &&
	    python_find(&python, exports_object_at(__builtin_return_address(0))))
		python_adopt(&python);
	return WRAPPER_NEXT(setlocale, &wrapper)(category, locale);
}

REBIND_WRAPPERS("setlocale");
