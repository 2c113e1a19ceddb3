// SPDX-License-Identifier: MIT
/*
 * A thread on its own stack is scanned from its top to its bottom, and so is one on a stack whose bottom the
 * program has given. Anywhere else, two things are unknown: where the present stack ends, and how deep the
 * thread was in the one that it left. So all is scanned that could be either, as far as it can be read.
 */
#include "libgc/space/stacks.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "base/kernel/geometry.h"
#include "base/kernel/mapping.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "libgc/space/mark.h"
#include "region/survey.h"

/* The longest mapping that is taken for a stack. */
#define SEARCH_MAX (64 * GIB)

/* Locking or advising a local variable splits a stack's mapping, so this much is read in any case. */
#define GUESS_MIN MIB

/* The kernel maps nothing this near the main stack, whatever its limit was then. */
#define MAIN_GAP (128 * MIB)

#define COPY_SIZE (16 * KIB)

/* Below its stack pointer, a function that is interrupted may have this much. */
#define RED_ZONE 128

/* A stack that has overflowed has its pointer in the guard, by up to so many pages. */
#define OVERFLOW_PAGES 16

#if defined(__x86_64__)
#define CONTEXT_TOP uc_mcontext.gregs[REG_RSP]
#elif defined(__aarch64__)
#define CONTEXT_TOP uc_mcontext.sp
#endif

/* SS_AUTODISARM, which the C library does not name. */
#define STACK_DISARMS INT_MIN

#define ALTERNATE_MAX GIB
#define SIGNAL_FRAME_MAX (128 * KIB)

/* As much of a signal's frame as is read. */
#define CONTEXT_SIZE (offsetof(ucontext_t, CONTEXT_TOP) + WORD)

/* What a scan upwards from @top has come across. */
struct findings {
	const char *top;
	bool has_coroutine; /* whose stack is a local variable */
	char *interrupted; /* the stack pointer, if a signal has led from another stack to this one */
};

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
	hidden_context_exit = ~*(const uintptr_t *)context.CONTEXT_TOP;
#elif defined(__aarch64__)
	hidden_context_exit = ~(uintptr_t)context.uc_mcontext.regs[30];
#endif
}

/* The main thread's stack. The arguments and environment lie above its bottom, and the program's name last. */
static struct own_stack stacks_main(char *lowest)
{
	char *const bottom = address_up((char *)__libc_stack_end + 1, geometry_page());
	char *const name = (char *)LIBC(getauxval)(AT_EXECFN);
	char *const end =
		name > bottom ? address_up(name + strlen(name) + 1, geometry_page()) : bottom;
	struct rlimit limit = { 0 };
	size_t size = (size_t)(bottom - lowest);

	if (!lowest) {
		sys_call(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
		size = size_clamp(limit.rlim_cur, geometry_page(), MAIN_GAP);
	}
	size = align_down(size_min(size, SEARCH_MAX), geometry_page());
	return (struct own_stack){ span_between(bottom - size, end), bottom, true };
}

struct own_stack stacks_find_own(void)
{
	pthread_attr_t attributes;
	void *lowest = NULL;
	size_t size = 0;

	/* For the main thread this needs /proc. */
	if (!pthread_getattr_np(pthread_self(), &attributes)) {
		pthread_attr_getstack(&attributes, &lowest, &size);
		pthread_attr_destroy(&attributes);
	} else if (sys_call(SYS_gettid) != sys_call(SYS_getpid)) {
		message_abort("no memory to find a thread's stack");
	}
	if (size && !span_contains((struct span){ lowest, size }, __libc_stack_end))
		return (struct own_stack){ { lowest, size }, (char *)lowest + size, false };
	return stacks_main(lowest);
}

char *fallow_cells_own_bottom(void)
{
	return mutator_current() ? mutator_current()->own.bottom : stacks_find_own().bottom;
}

static struct span stacks_mapping_below(char *end)
{
	const size_t most = size_min(SEARCH_MAX, (uintptr_t)end - geometry_page());

	return mapping_longest_tail((struct span){ end - most, most }, mapping_covers);
}

/* The program may have raised the limit. */
static void stacks_follow_growth(struct own_stack *own)
{
	const size_t page = geometry_page();

	if (own->grows && mapping_covers((struct span){ own->span.start - page, 2 * page }))
		own->span = span_hull(own->span, stacks_mapping_below(own->span.start));
}

/* All that may be the stack that has @address in it. */
static struct span stacks_guess(char *address)
{
	char *const page = address_down(address, geometry_page());
	struct span known = fallow_cells_find(address).span, above;

	if (!known.size)
		known = survey_find_region(address);
	if (known.size)
		return known;
	above = mapping_longest_head((struct span){ page, SEARCH_MAX }, mapping_covers);
	above.size = mapping_covers(above) ? size_max(above.size, GUESS_MIN) : SEARCH_MAX;
	return span_hull(stacks_mapping_below(page + geometry_page()), above);
}

/* One end of @pages is known to be readable. So all are, if they are one mapping with no guard marker. */
static bool stacks_are_readable(struct span pages)
{
	const int error = sys_advise(pages, MADV_POPULATE_READ);

	return !error || (error != -EFAULT && error != -ENOMEM && mapping_covers(pages));
}

static size_t stacks_mark_span(struct span words)
{
	fallow_cells_mark_roots(words);
	return words.size;
}

/* Most of a whole stack has never been used. Passing over that is several times faster than scanning it. */
static struct span stacks_skip_zeros(struct span words)
{
	struct span rest = span_inside(words, WORD);

	for (; rest.size >= 4 * WORD; rest = span_between(rest.start + 4 * WORD, span_end(rest))) {
		const uintptr_t *const four = (const uintptr_t *)rest.start;

		if (four[0] | four[1] | four[2] | four[3])
			break;
	}
	return rest;
}

/* A stack may begin with a guard. */
static size_t stacks_mark_downwards(struct span stack)
{
	if (!stack.size)
		return 0;
	stack = span_common(stack, mapping_longest_tail(span_around(stack, geometry_page()),
							stacks_are_readable));
	stacks_mark_span(stacks_skip_zeros(stack));
	return stack.size;
}

/* The kernel's record of a signal lies near the end of the alternate stack that it names, and has no link. */
static char *stacks_interrupted_at(const ucontext_t *context, const char *place, const char *top)
{
	const struct span alternate = { context->uc_stack.ss_sp, context->uc_stack.ss_size };
	char *const interrupted = (char *)context->CONTEXT_TOP;

	if (likely(context->uc_link || !span_contains(alternate, top)) ||
	    !span_contains(alternate, place) || alternate.size > ALTERNATE_MAX ||
	    span_end(alternate) > place + SIGNAL_FRAME_MAX ||
	    (context->uc_stack.ss_flags & ~(SS_ONSTACK | STACK_DISARMS)))
		return NULL;
	return !span_contains(alternate, interrupted) &&
			       (uintptr_t)interrupted - GUESS_MIN < ADDRESS_MASK ?
		       interrupted :
		       NULL;
}

/* @words are those at @place, or a copy of them. */
static NOINLINE void stacks_inspect(struct span words, const char *place, struct findings *findings)
{
	const uintptr_t hidden = hidden_context_exit;
	const char *const top = findings->top;
	char *interrupted = findings->interrupted;

	for (size_t at = 0; at + WORD <= words.size; at += WORD) {
		if (unlikely(!((~*(const uintptr_t *)(words.start + at) ^ hidden) & ADDRESS_MASK)))
			findings->has_coroutine = true;
	}
	for (size_t at = -(uintptr_t)place % _Alignof(ucontext_t);
	     !interrupted && at + CONTEXT_SIZE <= words.size; at += _Alignof(ucontext_t))
		interrupted = stacks_interrupted_at((const ucontext_t *)(words.start + at),
						    place + at, top);
	findings->interrupted = interrupted;
}

/* Scans as much of @words as the kernel will copy at once. Returns how far to go on by, or a negative errno. */
static long stacks_mark_copy(struct span words, struct findings *findings)
{
	static _Alignas(ucontext_t) char copy[COPY_SIZE + _Alignof(ucontext_t)];
	const struct iovec from = { words.start, size_min(words.size, COPY_SIZE) };
	const struct iovec to = { copy + (uintptr_t)words.start % _Alignof(ucontext_t),
				  from.iov_len };
	const long got =
		sys_call(SYS_process_vm_readv, sys_call(SYS_gettid), &to, 1L, &from, 1L, 0L);
	const struct span copied = { to.iov_base, (size_t)got };

	if (got <= 0)
		return got == -EFAULT ? 0 : got;
	if (stacks_mark_span(stacks_skip_zeros(copied)))
		stacks_inspect(copied, words.start, findings);
	/* A signal's frame may lie across two copies. */
	return (size_t)got == COPY_SIZE ? got - (long)CONTEXT_SIZE : got;
}

static size_t stacks_mark_in_place(struct span stack, struct findings *findings)
{
	const struct span pages = span_around(stack, geometry_page());
	const int error =
		sys_advise((struct span){ pages.start, geometry_page() }, MADV_POPULATE_READ);

	/* A failure means that the thread has overflowed its stack, unless a filter has kept the call from being made. */
	if (error && stack.start != findings->top && !seccomp_is_expected())
		return 0;
	stack = span_common(stack, mapping_longest_head(pages, stacks_are_readable));
	stacks_inspect(stack, stack.start, findings);
	return stacks_mark_span(stack);
}

/*
 * What lies past a stack's end is somebody else's, and a thread that is not stopped may unmap it. So the kernel
 * does the reading, unless a filter might forbid that. Returns how far it got.
 */
static size_t stacks_mark_upwards(struct span stack, struct findings *findings)
{
	struct span rest = stack;
	long got = seccomp_is_active() ? -EPERM : stacks_mark_copy(rest, findings);

	for (; got > 0; got = rest.size ? stacks_mark_copy(rest, findings) : 0)
		rest = span_between(rest.start + got, span_end(rest));
	return got && stack.size ? stacks_mark_in_place(stack, findings) : stack.size - rest.size;
}

/* From @top to the end of whatever stack it is in, which may be a cell that nothing else leads to. */
static size_t stacks_mark_guess(char *top, struct findings *findings)
{
	mark_root(top);
	return stacks_mark_upwards(span_between(top, span_end(stacks_guess(top))), findings);
}

/* A handler may have interrupted a coroutine. The thread's own stack is the caller's to scan. */
static size_t stacks_mark_interrupted(const struct cells_mutator *mutator, char *interrupted)
{
	struct findings findings = { 0 };
	size_t marked = 0;

	if (!interrupted || span_contains(mutator->own.span, interrupted))
		return 0;
	interrupted = address_down(interrupted, WORD);
	marked = stacks_mark_upwards((struct span){ interrupted - RED_ZONE, RED_ZONE }, &findings);
	for (size_t i = 0; i < OVERFLOW_PAGES; i++) {
		const size_t more = stacks_mark_guess(interrupted, &findings);

		if (more)
			return marked + more;
		interrupted = address_up(interrupted + 1, geometry_page());
	}
	return marked;
}

/* The alternate stack that the thread is on, or an empty span. */
static struct span stacks_alternate(const struct cells_mutator *mutator)
{
	if (span_contains(mutator->stack.alternate, mutator->top))
		return mutator->stack.alternate;
	return span_contains(mutator->signal_stack, mutator->top) ? mutator->signal_stack :
								    (struct span){ 0 };
}

static bool stacks_has_moved_bottom(const struct cells_mutator *mutator)
{
	return *mutator->stack.bottom &&
	       !span_contains(mutator->own.span, *mutator->stack.bottom - 1);
}

/* Where the thread's frames end on its own stack. */
static char *stacks_own_bottom(const struct cells_mutator *mutator)
{
	char *const bottom = *mutator->stack.bottom;

	if (!span_contains(mutator->own.span, bottom - 1))
		return mutator->own.bottom;
	return span_contains(mutator->own.span, mutator->top) && bottom < mutator->top ?
		       mutator->own.bottom :
		       bottom;
}

/* The thread's own stack from @lowest on, as far as that is mapped. */
static size_t stacks_mark_own(const struct cells_mutator *mutator, char *lowest)
{
	return stacks_mark_downwards(
		span_common(mutator->own.span, span_between(lowest, stacks_own_bottom(mutator))));
}

/* If the thread is running on a stack that is a local variable, live frames lie below that. */
static size_t stacks_mark_on_own(const struct cells_mutator *mutator, char *corrected)
{
	const struct span frames = span_between(mutator->top, stacks_own_bottom(mutator));
	struct findings findings = { .top = mutator->top };

	stacks_inspect(frames, frames.start, &findings);
	if (findings.has_coroutine || findings.interrupted)
		return stacks_mark_own(mutator, NULL) +
		       stacks_mark_interrupted(mutator, findings.interrupted);
	if (corrected < mutator->top && !stacks_has_moved_bottom(mutator))
		return stacks_mark_own(mutator, corrected);
	return stacks_mark_span(frames);
}

static size_t stacks_mark_on_other(const struct cells_mutator *mutator, char *corrected)
{
	char *const top = mutator->top, *const bottom = *mutator->stack.bottom;
	const struct span alternate = stacks_alternate(mutator);
	struct findings findings = { .top = top };
	size_t marked = 0;

	mark_root(top);
	if (stacks_has_moved_bottom(mutator) && !alternate.size && top < bottom) {
		marked = stacks_mark_upwards(span_between(top, bottom), &findings);
		if (top + marked == bottom && !findings.interrupted)
			return marked;
	}
	marked += alternate.size ?
			  stacks_mark_upwards(span_between(top, span_end(alternate)), &findings) :
			  stacks_mark_guess(top, &findings);
	marked += stacks_mark_interrupted(mutator, findings.interrupted);
	marked += stacks_mark_own(
		mutator,
		corrected != top && span_contains(mutator->own.span, corrected) ? corrected : NULL);
	if (alternate.size && !span_overlaps(mutator->stack.ordinary, mutator->own.span))
		marked += stacks_mark_downwards(mutator->stack.ordinary);
	return marked;
}

static size_t stacks_mark_thread(struct cells_mutator *mutator)
{
	char *const corrected = cells.client->correct_top(mutator->top, mutator->thread);
	size_t marked;

	if (!span_contains(mutator->own.span, mutator->top))
		stacks_follow_growth(&mutator->own);
	marked = span_contains(mutator->own.span, mutator->top) ?
			 stacks_mark_on_own(mutator, corrected) :
			 stacks_mark_on_other(mutator, corrected);
	if (corrected != mutator->top && stacks_has_moved_bottom(mutator))
		marked += stacks_mark_downwards(span_between(corrected, *mutator->stack.bottom));
	return marked;
}

size_t stacks_mark(void)
{
	size_t marked = 0;

	ASSERT(cells.world.is_stopping);
	mutator_for_each(mutator)
		marked += mutator->top && mutator->gc.state != GC_VANISHED ?
				  stacks_mark_thread(mutator) :
				  0;
	return marked;
}
