// SPDX-License-Identifier: MIT
/*
 * A thread on its own stack is scanned from its top to its bottom, and so is one on a stack whose bottom the
 * program has given. Anywhere else, two things are unknown: where the present stack ends, and how deep the
 * thread was in the one that it left. So all is scanned that could be either, as far as it can be read.
 */
#include "heap/cells/stacks.h"

#include <signal.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "base/geometry.h"
#include "base/mapping.h"
#include "base/seccomp.h"
#include "base/sys.h"
#include "heap/cells/mark.h"

/* The longest mapping that is taken for a stack. */
#define SEARCH_MAX (64 * GIB)

/* Locking or advising a local variable splits a stack's mapping, so this much is read in any case. */
#define GUESS_MIN MIB

#define COPY_SIZE (16 * KIB)

/* The loader's record of where the main thread's stack began. */
extern void
	*__libc_stack_end; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* The complement of where a function that makecontext() has started returns to. */
static uintptr_t hidden_context_exit;

static void stacks_do_nothing(void)
{
}

void stacks_init(void)
{
	static uintptr_t stack[32];
	static ucontext_t context;

	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&context, stacks_do_nothing, 0);
#if defined(__x86_64__)
	hidden_context_exit = ~*(const uintptr_t *)context.uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
	hidden_context_exit = ~(uintptr_t)context.uc_mcontext.regs[30];
#endif
}

struct own_stack stacks_find_own(void)
{
	char *const main_bottom = address_up((char *)__libc_stack_end + 1, geometry_page());
	pthread_attr_t attributes;
	void *lowest = NULL;
	size_t size = 0;

	/* For the main thread this needs /proc, and gives only how far the stack might grow. */
	if (!pthread_getattr_np(pthread_self(), &attributes)) {
		pthread_attr_getstack(&attributes, &lowest, &size);
		pthread_attr_destroy(&attributes);
	} else if (sys_call(SYS_gettid) != sys_call(SYS_getpid)) {
		message_abort("no memory to find a thread's stack");
	}
	if (size && !span_contains((struct span){ lowest, size }, __libc_stack_end))
		return (struct own_stack){ { lowest, size }, false };
	return (struct own_stack){ { main_bottom - geometry_page(), geometry_page() }, true };
}

char *fallow_cells_own_bottom(void)
{
	return span_end(mutator_current() ? mutator_current()->own.span : stacks_find_own().span);
}

void stacks_note_top(struct mutator *self, char *top)
{
	stack_t alternate = { 0 };

	if (!seccomp_is_expected())
		sys_call(SYS_sigaltstack, NULL, &alternate);
	self->signal_stack = (struct span){ alternate.ss_sp, alternate.ss_size };
	self->top = top;
}

static struct span stacks_mapping_below(char *end)
{
	const size_t most = size_min(SEARCH_MAX, (uintptr_t)end - geometry_page());

	return mapping_longest_tail((struct span){ end - most, most }, mapping_covers);
}

/* The kernel keeps a gap below the main stack. */
static void stacks_follow_growth(struct own_stack *own)
{
	while (own->grows &&
	       mapping_covers((struct span){ own->span.start - geometry_page(), geometry_page() }))
		own->span = span_hull(own->span, stacks_mapping_below(own->span.start));
}

/* All that may be the stack that has @address in it. */
static struct span stacks_guess(char *address)
{
	char *const page = address_down(address, geometry_page());
	struct span block = fallow_cells_find(address).span, above;

	if (!block.size)
		block = region_search(address);
	if (block.size)
		return block;
	above = mapping_longest_head((struct span){ page, SEARCH_MAX }, mapping_covers);
	above.size = size_max(above.size, GUESS_MIN);
	return span_hull(stacks_mapping_below(page + geometry_page()), above);
}

/* One end of @pages is known to be readable. So all are, if they are one mapping with no guard marker. */
static bool stacks_are_readable(struct span pages)
{
	const int error = sys_advise(pages, MADV_POPULATE_READ);

	return !error || (error != -EFAULT && mapping_covers(pages));
}

static size_t stacks_mark_span(struct span words)
{
	fallow_cells_mark_roots(words);
	return words.size;
}

/* A stack may begin with a guard. */
static size_t stacks_mark_downwards(struct span stack)
{
	if (!stack.size)
		return 0;
	return stacks_mark_span(
		span_common(stack, mapping_longest_tail(span_around(stack, geometry_page()),
							stacks_are_readable)));
}

/* Returns how many bytes it could copy and scan, or a negative errno if the kernel will copy none. */
static long stacks_mark_copy(struct span words)
{
	static uintptr_t copy[COPY_SIZE / WORD];
	const struct iovec to = { copy, sizeof(copy) };
	const struct iovec from = { words.start, size_min(words.size, sizeof(copy)) };
	const long got =
		sys_call(SYS_process_vm_readv, sys_call(SYS_gettid), &to, 1L, &from, 1L, 0L);

	if (got > 0)
		stacks_mark_span((struct span){ (char *)copy, (size_t)got });
	return got == -EFAULT ? 0 : got;
}

/*
 * What lies past a stack's end is somebody else's, and a thread that is not stopped may unmap it. So the kernel
 * does the reading, unless a filter might forbid that. Returns how far it got.
 */
static size_t stacks_mark_upwards(struct span stack)
{
	struct span rest = stack;
	long got = seccomp_is_active() ? -EPERM : stacks_mark_copy(rest);

	for (; got > 0; got = rest.size ? stacks_mark_copy(rest) : 0)
		rest = span_between(rest.start + got, span_end(rest));
	if (!got || !stack.size)
		return stack.size - rest.size;
	return stacks_mark_span(
		span_common(stack, mapping_longest_head(span_around(stack, geometry_page()),
							stacks_are_readable)));
}

/* Whether a coroutine's stack is a local variable among @frames. If it is the one in use, live frames lie below. */
static NOINLINE bool stacks_have_coroutine(struct span frames)
{
	const uintptr_t *words = (const uintptr_t *)frames.start;

	for (size_t i = 0; i < frames.size / WORD; i++) {
		if (!((~words[i] ^ hidden_context_exit) & ADDRESS_MASK))
			return true;
	}
	return false;
}

/* The part of its own stack that may be in use. The program may know better than to begin at @top. */
static struct span stacks_own_part(const struct mutator *mutator, char *top)
{
	const struct span own = mutator->own.span;
	char *const corrected = cells.client->correct_top(mutator->top, mutator->thread);
	char *bottom = *mutator->stack.bottom;

	if (!span_contains(own, bottom - 1) || bottom < top)
		bottom = span_end(own);
	if (corrected != mutator->top && corrected <= bottom)
		top = corrected > own.start ? corrected : own.start;
	return span_between(top, bottom);
}

static size_t stacks_mark_at_home(struct mutator *mutator)
{
	struct span frames = stacks_own_part(mutator, mutator->top);

	if (stacks_have_coroutine(span_between(mutator->top, span_end(frames)))) {
		stacks_follow_growth(&mutator->own);
		frames = span_between(mutator->own.span.start, span_end(frames));
	}
	return frames.start < mutator->top ? stacks_mark_downwards(frames) :
					     stacks_mark_span(frames);
}

/* The alternate stack that it is on, or an empty span. */
static struct span stacks_alternate(const struct mutator *mutator)
{
	if (span_contains(mutator->stack.alternate, mutator->top))
		return mutator->stack.alternate;
	return span_contains(mutator->signal_stack, mutator->top) ? mutator->signal_stack :
								    (struct span){ 0 };
}

static size_t stacks_mark_away(struct mutator *mutator, struct span alternate)
{
	char *const top = mutator->top, *const bottom = *mutator->stack.bottom;
	const bool has_moved_bottom = bottom && !span_contains(mutator->own.span, bottom - 1);
	size_t marked = 0;

	/* The stack may be a cell that nothing else leads to. */
	mark_root(top);
	if (has_moved_bottom && !alternate.size && top < bottom) {
		marked = stacks_mark_upwards(span_between(top, bottom));
		if (top + marked == bottom)
			return marked;
	}
	marked += alternate.size ?
			  stacks_mark_span(span_between(top, span_end(alternate))) :
			  stacks_mark_upwards(span_between(top, span_end(stacks_guess(top))));
	stacks_follow_growth(&mutator->own);
	marked += stacks_mark_downwards(stacks_own_part(mutator, mutator->own.span.start));
	if (alternate.size && !span_overlaps(mutator->stack.ordinary, mutator->own.span))
		marked += stacks_mark_downwards(mutator->stack.ordinary);
	if (alternate.size && has_moved_bottom)
		marked +=
			stacks_mark_downwards(span_between(stacks_guess(bottom - 1).start, bottom));
	return marked;
}

size_t stacks_mark(void)
{
	size_t marked = 0;

	mutator_for_each(mutator) {
		const struct span alternate = stacks_alternate(mutator);

		if (!mutator->top)
			continue;
		if (!span_contains(mutator->own.span, mutator->top))
			stacks_follow_growth(&mutator->own);
		if (span_contains(mutator->own.span, mutator->top) && !alternate.size)
			marked += stacks_mark_at_home(mutator);
		else
			marked += stacks_mark_away(mutator, alternate);
	}
	return marked;
}
