/* SPDX-License-Identifier: MIT */
/* Switches stacks. swapcontext() would make a system call, and cut backtraces short. */
#include "base/threads/scratch-stack.h"

#include <signal.h>

#include "base/kernel/sys.h"

/* The frame pointer leads back to the old stack, for this code and for unwinders. */
__asm__(".pushsection .text\n"
	".balign 16\n"
	".globl scratch_stack_call\n"
	".hidden scratch_stack_call\n"
	".type scratch_stack_call, %function\n"
	"scratch_stack_call:\n"
	".cfi_startproc\n"
#if defined(__x86_64__)
	"push %rbp\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	"mov %rdx, %rsp\n"
	"call *%rsi\n"
	"leave\n"
	".cfi_def_cfa %rsp, 8\n"
	".cfi_restore %rbp\n"
	"ret\n"
#elif defined(__aarch64__)
	"stp x29, x30, [sp, -16]!\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset x29, -16\n"
	".cfi_offset x30, -8\n"
	"mov x29, sp\n"
	".cfi_def_cfa_register x29\n"
	"mov sp, x2\n"
	"blr x1\n"
	"mov sp, x29\n"
	"ldp x29, x30, [sp], 16\n"
	".cfi_def_cfa sp, 0\n"
	".cfi_restore x29\n"
	".cfi_restore x30\n"
	"ret\n"
#else
#error "write the change of stacks for this architecture"
#endif
	".cfi_endproc\n"
	".size scratch_stack_call, . - scratch_stack_call\n"
	".popsection");

int scratch_stack_run(void (*function)(void *argument), void *argument)
{
	static char *_Atomic spare;
	struct span stack = { atomic_exchange(&spare, NULL), SCRATCH_STACK_SIZE };
	const int result = stack.start ? 0 : sys_map(&stack, SYS_PLACE_ANYWHERE);
	uint64_t signals = UINT64_MAX, blocked;

	if (result)
		return result;
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &signals, &blocked, sizeof(signals));
	scratch_stack_call(argument, function, span_end(stack));
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(signals));
	stack.start = atomic_exchange(&spare, stack.start);
	if (stack.start)
		sys_unmap(stack);
	return 0;
}
