// SPDX-License-Identifier: MIT
/*
 * Conceals mappings and registers. The cold service's own stack cannot be concealed: a
 * debugger needs it, and the C library hands it on to a later thread, in a child too.
 */
#include "cold/conceal.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/threads/scratch-stack.h"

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

int conceal_as_blank(struct span mapping)
{
	return sys_advise(mapping, MADV_DONTDUMP) ?: sys_advise(mapping, MADV_WIPEONFORK);
}

int conceal_make_blank(struct span *mapping, size_t size)
{
	struct span made = { .size = size };
	int result = mapping->size ? 0 : sys_map(&made, SYS_PLACE_ANYWHERE);

	if (result || mapping->size)
		return result;
	result = conceal_as_blank(made);
	if (result)
		dispose(made);
	else
		*mapping = made;
	return result;
}

int conceal_make_stack(struct span *stack)
{
	const int result = conceal_make_blank(stack, STACK_SIZE);

	return result ? result :
			sys_protect((struct span){ stack->start, geometry_page() }, PROT_NONE);
}

/* Zeroes the registers that a call is free to change. It is in assembly, so that it spills none. */
void conceal_clear_registers(void);

#if defined(__x86_64__)
__asm__(".pushsection .text\n"
	".type conceal_clear_registers, @function\n"
	".globl conceal_clear_registers\n"
	".hidden conceal_clear_registers\n"
	"conceal_clear_registers:\n"
	".cfi_startproc\n"
	".irp name, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d\n"
	"	xor %\\name, %\\name\n"
	".endr\n"
	".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	pxor %xmm\\number, %xmm\\number\n"
	".endr\n"
	"	ret\n"
	".cfi_endproc\n"
	".size conceal_clear_registers, . - conceal_clear_registers\n"
	".popsection");

/* Of XSAVE: the upper halves of AVX, and the three parts of AVX-512. */
#define WIDE_COMPONENTS 0xe4

static bool conceal_has_xsave(void)
{
	static int answer = -1;
	unsigned int eax, ebx, ecx, edx;

	if (answer < 0)
		answer = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSXSAVE);
	return answer;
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
	".type conceal_clear_registers, %function\n"
	".globl conceal_clear_registers\n"
	".hidden conceal_clear_registers\n"
	"conceal_clear_registers:\n"
	".cfi_startproc\n"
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
	".size conceal_clear_registers, . - conceal_clear_registers\n"
	".popsection");

/* Writing a vector register has zeroed the part that SVE adds. */
static void conceal_clear_wide_registers(void)
{
}
#else
#error "write the clearing of registers for this architecture"
#endif

void conceal_call(struct span stack, void (*work)(void *data), void *data)
{
	scratch_stack_call(data, work, span_end(stack));
	conceal_clear_registers();
	conceal_clear_wide_registers();
}
