/* SPDX-License-Identifier: MIT */
/* Recognises CPython by its symbols, and its free-threaded builds, which refuse PYTHONMALLOC=malloc. */
#include "tools/fallowctl/launch/python.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/fallowctl/launch/child.h"
#include "tools/fallowctl/launch/elf.h"
#include "tools/fallowctl/launch/environment.h"

static bool python_is_free_threaded(const struct elf_file *elf)
{
	const char *library = elf_find_needed(elf, "libpython");

	/* The ABI flags follow the version: libpython3.13t.so, or libpython3.13td.so. */
	if (library)
		return !fnmatch("libpython*[0-9]t*.so*", library, 0);
	/* Only free-threaded builds keep a separate count of other threads' references. */
	return elf_find_symbol(elf, "_Py_DecRefShared") != ELF_SYMBOL_ABSENT;
}

static bool python_is_interpreter(const struct elf_file *elf)
{
	if (elf_find_symbol(elf, "Py_BytesMain") == ELF_SYMBOL_ABSENT &&
	    elf_find_symbol(elf, "Py_Main") == ELF_SYMBOL_ABSENT)
		return false;
	return !python_is_free_threaded(elf);
}

/* For a script that stands in for a Python, such as a version manager's shim. It runs the script. */
static bool python_ask_wrapper(const char *path)
{
	pid_t child = child_start();

	if (!child) {
		child_discard(STDOUT_FILENO);
		child_discard(STDERR_FILENO);
		environment_set("PYTHONMALLOC", "malloc");
		execl(path, path, "-S", "-c", "", NULL);
		_exit(EXIT_FAILURE);
	}
	return child_wait(child, NULL) == 0;
}

bool python_accepts_malloc(const struct resolution *resolution)
{
	struct elf_file elf;
	bool accepts;

	if (resolution->python_wrapper[0])
		return python_ask_wrapper(resolution->python_wrapper);
	if (elf_open(&elf, resolution->path))
		return false;
	accepts = python_is_interpreter(&elf);
	elf_close(&elf);
	return accepts;
}
