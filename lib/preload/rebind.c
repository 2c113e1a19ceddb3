/* SPDX-License-Identifier: MIT */
/* Writes the table. It may run inside another preload's dlsym(), so it calls nothing that is wrapped. */
#include "preload/rebind.h"

#include <pthread.h>

#include "base/loader/exports.h"

typedef const char rebind_name[REBIND_NAME_SIZE];

/* The linker marks the ends only of a section that exists, so neither list may be empty. */
REBIND_REPLACEMENTS("");
REBIND_WRAPPERS("");

/* The compiler emits no visibility for a symbol that __asm__ has renamed. */
#define LIST_END(symbol)                                       \
	__asm__(symbol) __attribute__((visibility("hidden"))); \
	__asm__(".hidden " symbol)
extern rebind_name replacements[] LIST_END("__start_rebind_replacements");
extern rebind_name replacements_end[] LIST_END("__stop_rebind_replacements");
extern rebind_name wrappers[] LIST_END("__start_rebind_wrappers");
extern rebind_name wrappers_end[] LIST_END("__stop_rebind_wrappers");

struct rebinding {
	const struct link_map *own;
	const struct link_map *libc;
	struct span entries; /* from the first that is to change to the last */
	bool is_writable;
};

static void rebind_versions(struct rebinding *rebinding, const char *name)
{
	const void *function = exports_address(rebinding->own, name);
	const ElfW(Sym) *symbol = NULL;

	while (function && (symbol = exports_find_version(rebinding->libc, name, symbol))) {
		const struct span entry = { (char *)symbol, sizeof(*symbol) };

		if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
			continue;
		if (rebinding->is_writable)
			exports_redirect(rebinding->libc, (ElfW(Sym) *)symbol, function);
		else if (rebinding->entries.size)
			rebinding->entries = span_hull(rebinding->entries, entry);
		else
			rebinding->entries = entry;
	}
}

static void rebind_names(struct rebinding *rebinding)
{
	/* A preload that comes after the C library, or that dlopen() has loaded, replaces nothing. */
	for (rebind_name *name = replacements; name < replacements_end; name++) {
		if (exports_next_definer(rebinding->own, *name))
			rebind_versions(rebinding, *name);
	}
	for (rebind_name *name = wrappers; name < wrappers_end; name++) {
		if (exports_next_definer(rebinding->own, *name) == rebinding->libc)
			rebind_versions(rebinding, *name);
	}
}

static void rebind_table(void)
{
	struct rebinding rebinding = { .own = exports_object_at(rebind_table),
				       .libc = exports_libc() };

	rebind_names(&rebinding);
	if (!rebinding.entries.size || exports_unprotect(rebinding.libc, rebinding.entries))
		return;
	rebinding.is_writable = true;
	rebind_names(&rebinding);
	exports_protect(rebinding.libc, rebinding.entries);
}

/* In the child of a fork that interrupted it, the C library's pthread_once() starts again. */
void rebind_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	typeof(pthread_once) *run_once = exports_address(exports_libc(), "pthread_once");

	run_once(&once, rebind_table);
}
