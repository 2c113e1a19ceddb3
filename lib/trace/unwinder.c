/* SPDX-License-Identifier: MIT */
/* Steps from frame to frame. Tables and frame pointers may be wrong, so every load is tested first. */
#include "trace/unwinder.h"

#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "base/geometry.h"
#include "base/libc.h"
#include "base/sys.h"
#include "base/table.h"

/* More frames than Fallow ever has below its caller. */
#define OWN_FRAMES_MAX 32

static struct span hidden;

/* A wait reads its word. It then ends at once, even if the word has this unlikely value. */
static bool unwinder_can_read(struct unwinder *unwinder, uintptr_t address)
{
	static const struct timespec no_time;
	const uintptr_t page = align_down(address, geometry_page());
	long result;

	if (page && page == unwinder->readable_page)
		return true;
	result = sys_call(SYS_futex, align_down(address, sizeof(uint32_t)), FUTEX_WAIT_PRIVATE,
			  0x9e3779b9, &no_time);
	if (result != -EAGAIN && result != -ETIMEDOUT)
		return false;
	unwinder->readable_page = page;
	return true;
}

__attribute__((no_sanitize("address", "thread"))) static bool
unwinder_load(struct unwinder *unwinder, uintptr_t address, uintptr_t *word)
{
	if (address % sizeof(*word) || !unwinder_can_read(unwinder, address))
		return false;
	*word = *(const uintptr_t *)address;
	return true;
}

#if defined(__x86_64__)
/* A function's frame pointer is no farther above its stack pointer than this. */
#define GUESSED_FRAME_MAX (64 * KIB)

static ALWAYS_INLINE void unwinder_capture(uintptr_t registers[CFI_REGISTERS])
{
	__asm__ volatile("mov %%rsp, %0\n"
			 "mov %%rbp, %1\n"
			 "mov %%rbx, %2\n"
			 "lea (%%rip), %%rax\n"
			 "mov %%rax, %3"
			 : "=m"(registers[CFI_SP]), "=m"(registers[CFI_FP]),
			   "=m"(registers[CFI_EXTRA]), "=m"(registers[CFI_PC])
			 :
			 : "rax");
}

/* For code that has no table, and may keep a frame pointer. */
static const struct cfi_row *unwinder_guess(struct unwinder *unwinder)
{
	static const struct cfi_row row = { .rules = {
						    [CFI_SP] = { CFI_VALUE, CFI_FP, 16 },
						    [CFI_FP] = { CFI_SAVED, CFI_FP, 0 },
						    [CFI_PC] = { CFI_SAVED, CFI_FP, 8 },
					    } };

	return unwinder->registers[CFI_FP] - unwinder->registers[CFI_SP] <= GUESSED_FRAME_MAX ?
		       &row :
		       NULL;
}

/* The C library's own has a table. */
static const struct cfi_row *unwinder_match_signal_return(struct unwinder *unwinder)
{
	(void)unwinder;
	return NULL;
}

static uintptr_t unwinder_strip(uintptr_t address)
{
	return address;
}
#elif defined(__aarch64__)
static ALWAYS_INLINE void unwinder_capture(uintptr_t registers[CFI_REGISTERS])
{
	__asm__ volatile("mov x16, sp\n"
			 "str x16, %0\n"
			 "str x29, %1\n"
			 "str x30, %2\n"
			 "adr x16, .\n"
			 "str x16, %3"
			 : "=m"(registers[CFI_SP]), "=m"(registers[CFI_FP]),
			   "=m"(registers[CFI_EXTRA]), "=m"(registers[CFI_PC])
			 :
			 : "x16");
}

/* A frame pointer does not say where its frame ends, which the caller's table would need. */
static const struct cfi_row *unwinder_guess(struct unwinder *unwinder)
{
	(void)unwinder;
	return NULL;
}

#define IN_CONTEXT(member)                                                                      \
	{                                                                                       \
		CFI_SAVED, CFI_SP, sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.member) \
	}

/* The kernel's has no table, or one that leaves out the interrupted function. */
static const struct cfi_row *unwinder_match_signal_return(struct unwinder *unwinder)
{
	static const uint32_t code[] = { 0xd2800008 | SYS_rt_sigreturn << 5, /* mov x8, ... */
					 0xd4000001 /* svc 0 */ };
	static const struct cfi_row row = {
		{ [CFI_SP] = IN_CONTEXT(sp),
		  [CFI_FP] = IN_CONTEXT(regs[29]),
		  [CFI_EXTRA] = IN_CONTEXT(regs[30]),
		  [CFI_PC] = IN_CONTEXT(pc) },
		.is_signal = true,
	};
	const uintptr_t address = unwinder->registers[CFI_PC];

	if (!unwinder_can_read(unwinder, address) ||
	    !unwinder_can_read(unwinder, address + sizeof(code) - 1))
		return NULL;
	return memcmp((const void *)address, code, sizeof(code)) == 0 ? &row : NULL;
}

/* Removes a signature, by xpaclri, which older processors ignore. */
static uintptr_t unwinder_strip(uintptr_t address)
{
	register uintptr_t link __asm__("x30") = address;

	__asm__("hint 7" : "+r"(link));
	return link;
}
#else
#error "say how to begin a walk on this architecture"
#endif

bool unwinder_find_object(struct unwinder *unwinder, const void *address)
{
	struct dl_find_object *object = &unwinder->object;

	if (span_contains(span_between(object->dlfo_map_start, object->dlfo_map_end), address) ||
	    !LIBC(_dl_find_object)((void *)address, object))
		return true;
	object->dlfo_map_start = object->dlfo_map_end = NULL;
	return false;
}

static const struct cfi_row *unwinder_find_row(struct unwinder *unwinder)
{
	const uintptr_t instruction = unwinder->registers[CFI_PC] - !unwinder->is_interrupted;
	struct unwinder_cached *cached = &unwinder->cache[table_mix(instruction) % UNWINDER_CACHED];
	const void *index = unwinder_find_object(unwinder, (void *)instruction) ?
				    unwinder->object.dlfo_eh_frame :
				    NULL;
	const struct cfi_row *row;

	if (index && cached->instruction == instruction && cached->index == index)
		return &cached->row;
	row = unwinder_match_signal_return(unwinder);
	if (!row)
		row = cfi_find(&unwinder->machine, index, instruction);
	if (!row)
		return unwinder_guess(unwinder);
	cached->instruction = instruction;
	cached->index = index;
	cached->row = *row;
	return row;
}

/* Zero stands for a value that is not known. */
static uintptr_t unwinder_apply(struct unwinder *unwinder, struct cfi_rule rule,
				uintptr_t caller_sp)
{
	const uintptr_t base = rule.base < CFI_REGISTERS  ? unwinder->registers[rule.base] :
			       rule.base == CFI_CALLER_SP ? caller_sp :
							    0;
	uintptr_t value = base + (uintptr_t)rule.offset;

	if (!base || rule.kind == CFI_UNKNOWN ||
	    (rule.kind == CFI_SAVED && !unwinder_load(unwinder, value, &value)))
		return 0;
	return value;
}

/* Goes to the caller's frame, and returns its address; or NULL at the stack's end. */
static void *unwinder_step(struct unwinder *unwinder)
{
	const struct cfi_row *row = unwinder_find_row(unwinder);
	uintptr_t next[CFI_REGISTERS] = { 0 };

	if (!row)
		return NULL;
	for (size_t i = CFI_SP; i < CFI_REGISTERS; i++)
		next[i] = unwinder_apply(unwinder, row->rules[i], next[CFI_SP]);
	next[CFI_PC] = unwinder_strip(next[CFI_PC]);
	if (!next[CFI_SP] || next[CFI_PC] < geometry_page() ||
	    (next[CFI_SP] == unwinder->registers[CFI_SP] &&
	     next[CFI_PC] == unwinder->registers[CFI_PC]))
		return NULL;
	memcpy(unwinder->registers, next, sizeof(next));
	unwinder->is_interrupted = row->is_signal;
	return (void *)next[CFI_PC];
}

void unwinder_hide(const void *address)
{
	struct dl_find_object found;

	if (!LIBC(_dl_find_object)((void *)address, &found))
		hidden = span_between(found.dlfo_map_start, found.dlfo_map_end);
}

NOINLINE void unwinder_walk(struct unwinder *unwinder, struct caller caller,
			    struct returns *returns)
{
	void *address;
	size_t own = 0;

	unwinder_capture(unwinder->registers);
	unwinder->is_interrupted = true;
	unwinder->readable_page = align_down(unwinder->registers[CFI_SP], geometry_page());
	unwinder->object.dlfo_map_start = unwinder->object.dlfo_map_end = NULL;
	returns->addresses[0] = caller.address;
	returns->count = 1;
	do {
		address = unwinder_step(unwinder);
		if (!address || ++own == OWN_FRAMES_MAX)
			return;
	} while (address != caller.address);
	while (span_contains(hidden, address) && ++own < OWN_FRAMES_MAX &&
	       (address = unwinder_step(unwinder)))
		returns->addresses[0] = address;
	while (address && returns->count < UNWINDER_DEPTH && (address = unwinder_step(unwinder)))
		returns->addresses[returns->count++] = address;
}
