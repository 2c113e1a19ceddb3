// SPDX-License-Identifier: MIT
/*
 * Conceals mappings, and switches stacks. The cold service's own stack cannot be concealed: a
 * debugger needs it, and the C library hands it on to a later thread, in a child too.
 */
#include "cold/conceal.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"

#define STACK_SIZE (256 * KIB)

int conceal_mapping(struct span mapping)
{
	const int result = sys_advise(mapping, MADV_DONTDUMP);

	return result ? result : sys_advise(mapping, MADV_DONTFORK);
}

int conceal_grow(struct span *mapping, size_t size)
{
	const int result = sys_grow(mapping, size);

	return result ? result : conceal_mapping(*mapping);
}

int conceal_make_stack(struct span *stack)
{
	const int result = conceal_grow(stack, STACK_SIZE);

	return result ? result :
			sys_protect((struct span){ stack->start, geometry_page() }, PROT_NONE);
}

/* Calls @work with the stack pointer at @top, and zeroes the registers that it was free to change. */
void conceal_switch(void *data, void (*work)(void *data), char *top);

#if defined(__x86_64__)
__asm__(".pushsection .text\n"
	".type conceal_switch, @function\n"
	".globl conceal_switch\n"
	".hidden conceal_switch\n"
	"conceal_switch:\n"
	".cfi_startproc\n"
	"	endbr64\n"
	"	push %rbp\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	"	mov %rdx, %rsp\n"
	"	call *%rsi\n"
	"	leave\n"
	".cfi_def_cfa %rsp, 8\n"
	".irp name, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d\n"
	"	xor %\\name, %\\name\n"
	".endr\n"
	".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	pxor %xmm\\number, %xmm\\number\n"
	".endr\n"
	"	ret\n"
	".cfi_endproc\n"
	".size conceal_switch, . - conceal_switch\n"
	".popsection");

/* Of XSAVE: the upper halves of AVX, and the three parts of AVX-512. */
#define WIDE_COMPONENTS 0xe4

static bool conceal_has_xsave(void)
{
	static enum {
		UNASKED,
		ABSENT,
		PRESENT
	} xsave;
	unsigned int eax, ebx, ecx, edx;

	if (xsave == UNASKED)
		xsave = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSXSAVE) ? PRESENT :
											ABSENT;
	return xsave == PRESENT;
}

/* XRSTOR resets each component that the image lacks, and passes over those that the processor does. */
static void conceal_clear_wide_registers(void)
{
	static const _Alignas(64) struct {
		uint32_t before[6];
		uint32_t mxcsr;
		char after[4 * KIB];
	} blank = { .mxcsr = 0x1f80 };

	if (conceal_has_xsave())
		__asm__ volatile("xrstor %0" : : "m"(blank), "a"(WIDE_COMPONENTS), "d"(0));
}
#elif defined(__aarch64__)
/* The low halves of v8 to v15 are the caller's. Writing one zeroes the rest of it. */
__asm__(".pushsection .text\n"
	".balign 4\n"
	".type conceal_switch, %function\n"
	".globl conceal_switch\n"
	".hidden conceal_switch\n"
	"conceal_switch:\n"
	".cfi_startproc\n"
	"	hint #34\n" /* bti c */
	"	stp x29, x30, [sp, #-16]!\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset x29, -16\n"
	".cfi_offset x30, -8\n"
	"	mov x29, sp\n"
	".cfi_def_cfa_register x29\n"
	"	mov sp, x2\n"
	"	blr x1\n"
	"	mov sp, x29\n"
	"	ldp x29, x30, [sp], #16\n"
	".cfi_def_cfa sp, 0\n"
	".cfi_restore x29\n"
	".cfi_restore x30\n"
	".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n"
	"	mov x\\number, xzr\n"
	".endr\n"
	".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, "
	"28, 29, 30, 31\n"
	"	movi v\\number\\().2d, #0\n"
	".endr\n"
	".irp number, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	fmov d\\number, d\\number\n"
	".endr\n"
	"	ret\n"
	".cfi_endproc\n"
	".size conceal_switch, . - conceal_switch\n"
	".popsection");

/* Writing a vector register has zeroed the part that SVE adds. */
static void conceal_clear_wide_registers(void)
{
}
#else
#error "write the switch of stacks for this architecture"
#endif

void conceal_call(struct span stack, void (*work)(void *data), void *data)
{
	conceal_switch(data, work, span_end(stack));
	conceal_clear_wide_registers();
}
