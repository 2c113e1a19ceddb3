// SPDX-License-Identifier: MIT
/*
 * Recognises CPython. It keeps small objects away from malloc unless PYTHONMALLOC says otherwise,
 * but a free-threaded build refuses to start when it does.
 */
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "child.h"
#include "python.h"
#include "util.h"

static bool python_is_free_threaded(const struct image *image)
{
	const char *library = image_find_needed(image, "libpython");

	/* The ABI flags follow the version: libpython3.13t.so, or libpython3.13td.so. */
	if (library)
		return !fnmatch("libpython*[0-9]t*.so*", library, 0);
	/* Only those builds count references from other threads apart. */
	return image_find_symbol(image, "_Py_DecRefShared") != IMAGE_SYMBOL_ABSENT;
}

bool python_image_accepts_malloc(const struct image *image)
{
	if (image_find_symbol(image, "Py_BytesMain") == IMAGE_SYMBOL_ABSENT &&
	    image_find_symbol(image, "Py_Main") == IMAGE_SYMBOL_ABSENT)
		return false;
	return !python_is_free_threaded(image);
}

bool python_wrapper_accepts_malloc(const char *path)
{
	pid_t child = child_start();

	if (!child) {
		child_discard(STDOUT_FILENO);
		child_discard(STDERR_FILENO);
		xsetenv("PYTHONMALLOC", "malloc");
		execl(path, path, "-S", "-c", "", NULL);
		_exit(EXIT_FAILURE);
	}
	return child_wait(child, NULL) == 0;
}

void python_use_malloc(void)
{
	if (!getenv("PYTHONMALLOC"))
		xsetenv("PYTHONMALLOC", "malloc");
}
