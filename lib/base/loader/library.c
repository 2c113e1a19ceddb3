/* SPDX-License-Identifier: MIT */
/* Opens libraries at run time. */
#include "base/loader/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/loader/loader.h"
#include "base/threads/fork.h"

/*
 * Only the first caller writes, since other threads may be calling through the pointer. It is hidden
 * from ThreadSanitizer, which would take a failed exchange for a write.
 */
RACY static NOINLINE void library_set(void **pointer, void *address)
{
	void *unset = NULL;

	__atomic_compare_exchange_n(pointer, &unset, address, false, __ATOMIC_ACQ_REL,
				    __ATOMIC_ACQUIRE);
}

int library_open(const char *soname, const struct library_import *imports, size_t count,
		 struct fallow_error *error)
{
	/* A direct reference would make the linker warn every static program. Those find no dlopen(). */
	typeof(dlopen) *open = dlsym(RTLD_DEFAULT, "dlopen");
	void *library;

	if (!open)
		return error_set(error, -ELIBACC, "a static program cannot load %s", soname);
	if (fork_generation() && !loader_recover_from_fork())
		return error_set(
			error, -ELIBACC,
			"cannot load %s: the process was forked while another thread was loading a library",
			soname);
	library = open(soname, RTLD_NOW | RTLD_LOCAL);
	for (size_t i = 0; library && i < count; i++) {
		/* A host may export its own copy, and the library's inner calls then go to that. */
		void *address = dlsym(RTLD_DEFAULT, imports[i].name);

		if (!address)
			address = dlsym(library, imports[i].name);
		library_set(imports[i].pointer, address);
		if (!address)
			library = NULL;
	}
	return library ? 0 : error_set(error, -ELIBACC, "cannot load %s: %s", soname, dlerror());
}
