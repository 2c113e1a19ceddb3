/* SPDX-License-Identifier: MIT */
/* Writes the table. It may run inside another preload's dlsym(), so it calls nothing that is wrapped. */
#include "preload/rebind.h"

#include <pthread.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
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

/* The protection that the loader gave the segment at @address. */
static int rebind_protection(const struct link_map *libc, const char *address)
{
	const ElfW(Ehdr) *header = (ElfW(Ehdr) *)libc->l_addr;
	const ElfW(Phdr) *segments = (ElfW(Phdr) *)(libc->l_addr + header->e_phoff);

	for (const ElfW(Phdr) *each = segments; each < segments + header->e_phnum; each++) {
		if (each->p_type == PT_LOAD &&
		    (uintptr_t)address - libc->l_addr - each->p_vaddr < each->p_memsz)
			return PROT_READ | (each->p_flags & PF_W ? PROT_WRITE : 0) |
			       (each->p_flags & PF_X ? PROT_EXEC : 0);
	}
	return PROT_READ;
}

static void rebind_table(void)
{
	struct rebinding rebinding = { .own = exports_object_at(rebind_table),
				       .libc = exports_libc() };
	struct span pages;
	int protection;

	rebind_names(&rebinding);
	if (!rebinding.entries.size)
		return;
	pages = span_around(rebinding.entries, geometry_page());
	protection = rebind_protection(rebinding.libc, rebinding.entries.start);
	if (sys_call(SYS_mprotect, pages.start, pages.size, PROT_READ | PROT_WRITE))
		return;
	rebinding.is_writable = true;
	rebind_names(&rebinding);
	/*
	 * On arm64 the table shares a segment with the code, but no page. So if the process may not
	 * make memory executable again, the table can do without.
	 */
	if (sys_call(SYS_mprotect, pages.start, pages.size, protection))
		sys_call(SYS_mprotect, pages.start, pages.size, protection & ~PROT_EXEC);
}

/* In the child of a fork that interrupted it, the C library's pthread_once() starts again. */
void rebind_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	typeof(pthread_once) *run_once = exports_address(exports_libc(), "pthread_once");

	run_once(&once, rebind_table);
}
