// SPDX-License-Identifier: MIT
/*
 * Opens libpython as a server would, and takes the steps that it is given.
 *
 *   embed_python LIBRARY global|deepbind STEP...
 *
 * A step is start, stop, decode, hook, take, give, or else Python code to run.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#define SMALL 24
#define LARGER 240
#define OBJECT_DOMAIN 2

struct allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *others[3];
};

static void *library;
static struct allocator hooked;
static size_t hooked_calls;
static char *taken[2];

static void *find(const char *name)
{
	void *function = dlsym(library, name);

	if (!function)
		errx(1, "%s", dlerror());
	return function;
}

#define PYTHON(result, name, ...) ((result(*)(__VA_ARGS__))find(#name))

static void *count_call(void *context, size_t size)
{
	hooked_calls++;
	return hooked.malloc(context, size);
}

static void hook(void)
{
	struct allocator own;

	PYTHON(void, PyMem_GetAllocator, int, struct allocator *)(OBJECT_DOMAIN, &hooked);
	own = hooked;
	own.malloc = count_call;
	PYTHON(void, PyMem_SetAllocator, int, struct allocator *)(OBJECT_DOMAIN, &own);
}

static void take(void)
{
	for (size_t i = 0; i < 2; i++)
		taken[i] = memset(PYTHON(void *, PyMem_Malloc, size_t)(SMALL), 'x', SMALL);
}

static void give(void)
{
	char *grown = PYTHON(void *, PyMem_Realloc, void *, size_t)(taken[0], LARGER);

	if (memcmp(grown, taken[1], SMALL) != 0)
		errx(1, "the block lost its contents");
	grown = PYTHON(void *, PyMem_Realloc, void *, size_t)(grown, 0);
	if (!grown)
		errx(1, "a size of 0 freed the block");
	PYTHON(void, PyMem_Free, void *)(grown);
	PYTHON(void, PyMem_Free, void *)(taken[1]);
}

static void take_step(const char *step)
{
	if (!strcmp(step, "start"))
		PYTHON(void, Py_Initialize, void)();
	else if (!strcmp(step, "stop"))
		PYTHON(void, Py_Finalize, void)();
	else if (!strcmp(step, "decode"))
		free(PYTHON(void *, Py_DecodeLocale, const char *, size_t *)("name", NULL));
	else if (!strcmp(step, "hook"))
		hook();
	else if (!strcmp(step, "take"))
		take();
	else if (!strcmp(step, "give"))
		give();
	else if (PYTHON(int, PyRun_SimpleString, const char *)(step))
		exit(1);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "name a library and a way to open it");
	library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL |
					  (strcmp(argv[2], "deepbind") ? 0 : RTLD_DEEPBIND));
	if (!library)
		errx(1, "%s", dlerror());
	for (int i = 3; i < argc; i++)
		take_step(argv[i]);
	if (hooked.malloc && !hooked_calls)
		errx(1, "the embedder's allocator was replaced");
	return 0;
}
