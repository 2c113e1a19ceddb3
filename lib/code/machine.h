/* SPDX-License-Identifier: MIT */
/* What the code space needs to know of the processor. */
#ifndef FALLOW_CODE_MACHINE_H
#define FALLOW_CODE_MACHINE_H

#include <elf.h>
#include <wchar.h>

#include "base/data/span.h"

#if defined(__x86_64__)
#define MACHINE_ELF EM_X86_64
#define MACHINE_BRANCH_REACH (2 * GIB)
#define MACHINE_DEFAULT_RANGE (128 * MIB)
#define MACHINE_TRAP 0xccccccccU /* int3, four times */
#elif defined(__aarch64__)
#define MACHINE_ELF EM_AARCH64
#define MACHINE_BRANCH_REACH (128 * MIB)
#define MACHINE_DEFAULT_RANGE (64 * MIB)
#define MACHINE_TRAP 0xd4200000U /* brk #0 */
#else
#error "the code space knows only x86-64 and arm64"
#endif

_Static_assert(sizeof(wchar_t) == sizeof(uint32_t), "wmemset() fills with whole traps");

/* @span is aligned to four bytes. */
static inline void machine_fill_with_traps(struct span span)
{
	wmemset((wchar_t *)(void *)span.start, (wchar_t)MACHINE_TRAP, span.size / sizeof(wchar_t));
}

/* A word that may be a return address, without the signature that arm64 may have put on it. */
static inline uintptr_t machine_plain_address(uintptr_t word)
{
#ifdef __aarch64__
	register uintptr_t link __asm__("x30") = word;

	__asm__("hint 7 // xpaclri" : "+r"(link));
	word = link;
#endif
	return word;
}

/* Brings every core's instruction cache up to date with @code, but not its pipeline. */
static inline void machine_flush(struct span code)
{
	__builtin___clear_cache(code.start, span_end(code));
}

#endif
