/* SPDX-License-Identifier: MIT */
/*
 * Wraps dlopen() and dlsym(), to rebind the C library's symbol table just before their first use.
 * Until then the preload's symbols hide that table, and most programs never pay to copy its pages.
 */
#include "base/loader/exports.h"
#include "base/threads/atomic.h"
#include "preload/rebind.h"

/*
 * These functions take a search path, a namespace and the meaning of RTLD_NEXT from their return
 * address. So each entry point saves its three arguments, asks dlfcn_next() where to go, and jumps.
 */
__asm__(".macro dlfcn_entry index, name\n"
	".pushsection .text\n"
	".balign 16\n"
	".globl \\name\n"
	".type \\name, %function\n"
	"\\name:\n"
	".cfi_startproc\n"
#if defined(__x86_64__)
	"endbr64\n"
	"push %rdi\n"
	".cfi_adjust_cfa_offset 8\n"
	"push %rsi\n"
	".cfi_adjust_cfa_offset 8\n"
	"push %rdx\n"
	".cfi_adjust_cfa_offset 8\n"
	"mov $\\index, %edi\n"
	"call dlfcn_next\n"
	"pop %rdx\n"
	".cfi_adjust_cfa_offset -8\n"
	"pop %rsi\n"
	".cfi_adjust_cfa_offset -8\n"
	"pop %rdi\n"
	".cfi_adjust_cfa_offset -8\n"
	"jmp *%rax\n"
#elif defined(__aarch64__)
	"bti c\n"
	"stp x0, x1, [sp, -32]!\n"
	".cfi_def_cfa_offset 32\n"
	"stp x2, x30, [sp, 16]\n"
	".cfi_offset x30, -8\n"
	"mov w0, \\index\n"
	"bl dlfcn_next\n"
	"mov x16, x0\n"
	"ldp x2, x30, [sp, 16]\n"
	".cfi_restore x30\n"
	"ldp x0, x1, [sp], 32\n"
	".cfi_def_cfa_offset 0\n"
	"br x16\n"
#else
#error "write the entry points for this architecture"
#endif
	".cfi_endproc\n"
	".size \\name, . - \\name\n"
	".popsection\n"
	".endm\n"
	"dlfcn_entry 0, dlopen\n"
	"dlfcn_entry 1, dlmopen\n"
	"dlfcn_entry 2, dlsym\n"
	"dlfcn_entry 3, dlvsym\n");

/* By those indexes. */
static const char names[][sizeof("dlmopen")] = { "dlopen", "dlmopen", "dlsym", "dlvsym" };

void *dlfcn_next(unsigned int index);

__attribute__((used)) void *dlfcn_next(unsigned int index)
{
	static void *_Atomic found[ARRAY_SIZE(names)];
	/* Pairs with the release below, so that the table is seen rebound. */
	void *next = atomic_load_explicit(&found[index], memory_order_acquire);

	if (likely(next))
		return next;
	rebind_once();
	next = exports_next_address(names, names[index]);
	atomic_store_explicit(&found[index], next, memory_order_release);
	return next;
}

/* An earlier preload may wrap these too and go straight to the C library, so rebind at once. */
__attribute__((constructor)) static void dlfcn_init(void)
{
	for (const struct link_map *earlier = exports_object_at(names)->l_prev; earlier;
	     earlier = earlier->l_prev) {
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			if (exports_find(earlier, names[i]))
				rebind_once();
		}
	}
}
