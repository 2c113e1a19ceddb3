/* SPDX-License-Identifier: MIT */
/* Machine code for x86-64 and arm64. */
#include "selftests/code/support/emit.h"

#include <assert.h>
#include <string.h>

#ifdef __x86_64__
#define TRAP "\xcc\xcc\xcc\xcc"
#define BRANCH_REACH ((intptr_t)1 << 31)

void emit_constant(void *to, uint64_t value)
{
	/* A six-byte nop; movabs $value, %rax; ret */
	unsigned char bytes[] = { 0x66, 0x0f, 0x1f, 0x44, 0, 0, 0x48, 0xb8, [16] = 0xc3 };

	memcpy(bytes + EMIT_CONSTANT_OFFSET, &value, sizeof(value));
	memcpy(to, bytes, sizeof(bytes));
}

static void emit_branch(void *to, intptr_t distance)
{
	*(unsigned char *)to = 0xe9;
	memcpy((char *)to + 1, &(int32_t){ (int32_t)(distance - 5) }, sizeof(int32_t));
}

void emit_caller(void *to)
{
	/* push %rax; call *%rdi; pop %rcx; ret */
	memcpy(to, (unsigned char[]){ 0x50, 0xff, 0xd7, 0x59, 0xc3 }, 5);
}

void emit_framed_caller(void *to)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	memcpy(to, (unsigned char[]){ 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 }, 8);
}

void emit_misframed_caller(void *to)
{
	/* The same, with mov $-4096, %rbp. */
	memcpy(to,
	       (unsigned char[]){ 0x55, 0x48, 0xc7, 0xc5, 0x00, 0xf0, 0xff, 0xff, 0xff, 0xd7, 0x5d,
				  0xc3 },
	       12);
}

void emit_spinner(void *to)
{
	/* 1: dec %rdi; jnz 1b; ret */
	memcpy(to, (unsigned char[]){ 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 }, 6);
}
#else
#define TRAP "\0\0\x20\xd4"
#define BRANCH_REACH ((intptr_t)1 << 27)
#define RET 0xd65f03c0

void emit_constant(void *to, uint64_t value)
{
	/* ldr x0, value; ret */
	memcpy(to, (uint32_t[]){ 0x58000040, RET }, 8);
	memcpy((char *)to + EMIT_CONSTANT_OFFSET, &value, sizeof(value));
}

static void emit_branch(void *to, intptr_t distance)
{
	memcpy(to, &(uint32_t){ 0x14000000 | (distance / 4 & 0x3ffffff) }, sizeof(uint32_t));
}

void emit_caller(void *to)
{
	/* stp x29, x30, [sp, -16]!; blr x0; ldp x29, x30, [sp], 16; ret */
	memcpy(to, (uint32_t[]){ 0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd, RET }, 16);
}

void emit_framed_caller(void *to)
{
	/* The same, with mov x29, sp before the call. */
	memcpy(to, (uint32_t[]){ 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, RET }, 20);
}

void emit_misframed_caller(void *to)
{
	/* The same, with mov x29, -4096. */
	memcpy(to, (uint32_t[]){ 0xa9bf7bfd, 0x9281fffd, 0xd63f0000, 0xa8c17bfd, RET }, 20);
}

void emit_spinner(void *to)
{
	/* 1: subs x0, x0, 1; b.ne 1b; ret */
	memcpy(to, (uint32_t[]){ 0xf1000400, 0x54ffffe1, RET }, 12);
}
#endif

void emit_jump(void *to, const void *from, const void *target)
{
	const intptr_t distance = (intptr_t)target - (intptr_t)from;

	assert(distance < BRANCH_REACH && distance > -BRANCH_REACH + 8);
	emit_branch(to, distance);
}

uint64_t emit_run(const void *code, uintptr_t argument)
{
	return ((uint64_t(*)(uintptr_t))(uintptr_t)code)(argument);
}

bool emit_is_traps(const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += 4) {
		if (memcmp((const char *)bytes + at, TRAP, 4) != 0)
			return false;
	}
	return true;
}
