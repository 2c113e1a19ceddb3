/* SPDX-License-Identifier: MIT */
/* Maps, advises and protects memory, with injected failures, and avoids what a filter might forbid. */
#include "base/kernel/sys.h"

#include <limits.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <string.h>

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "base/kernel/own.h"
#include "base/kernel/seccomp.h"
#include "base/loader/libc.h"
#include "base/message.h"

int sys_map(struct span *span, enum sys_placement placement)
{
	return sys_map_as(span, placement, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
}

int sys_map_as(struct span *span, enum sys_placement placement, int protection, int flags)
{
	char *wanted = placement == SYS_PLACE_ANYWHERE ? NULL : span->start;
	int error = inject_failure(INJECT_MMAP);
	int saved_errno = errno;
	char *start;

	ASSERT(placement == SYS_PLACE_ANYWHERE || !((uintptr_t)wanted % geometry_page()));
	if (error)
		return error;
	/* A filter may allow only some flags. The kernel follows a plain hint if the place is vacant. */
	if (placement == SYS_PLACE_VACANT && !seccomp_is_expected())
		flags |= MAP_FIXED_NOREPLACE;
	if (placement == SYS_PLACE_OVER)
		flags |= MAP_FIXED;

	/* Through the C library, so that a sanitizer can refuse addresses that it cannot track. */
	start = LIBC(mmap)(wanted, span->size, protection, flags, -1, 0);
	if (start == MAP_FAILED) {
		error = -errno;
	} else if (wanted && start != wanted) {
		sys_call(SYS_munmap, start, span->size);
		error = -EEXIST;
	} else {
		span->start = start;
		if (!wanted)
			own_add(*span);
	}
	errno = saved_errno;
	return error;
}

int sys_grow(struct span *mapping, size_t size)
{
	struct span grown = { .size = align_up(size_max(size, mapping->size + mapping->size / 2),
					       geometry_page()) };
	long result;

	if (size <= mapping->size)
		return 0;
	if (mapping->size) {
		result = inject_failure(INJECT_MREMAP) ?:
				 sys_call(SYS_mremap, mapping->start, mapping->size, grown.size,
					  MREMAP_MAYMOVE);
		grown.start = (char *)result;
	} else {
		result = sys_map_as(&grown, SYS_PLACE_ANYWHERE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
	}
	if (result < 0)
		return (int)result;
	if (mapping->size) {
		own_remove(*mapping);
		own_add(grown);
	}
	sys_advise(grown, MADV_DONTFORK);
	sys_advise(grown, MADV_NOHUGEPAGE);
	*mapping = grown;
	return 0;
}

int sys_resize(struct span *mapping, size_t size)
{
	struct span resized = { .size = align_up(size, geometry_page()) };
	int error;

	if (resized.size < mapping->size) {
		resized.start = mapping->start;
		error = sys_unmap(span_between(span_end(resized), span_end(*mapping)));
	} else {
		error = sys_map(&resized, SYS_PLACE_ANYWHERE);
		if (resized.start && !error && mapping->start) {
			memcpy(resized.start, mapping->start, mapping->size);
			sys_unmap(*mapping);
		}
	}
	if (!error)
		*mapping = resized;
	return error;
}

int sys_alias(struct span shared, char **alias)
{
	const long result =
		inject_failure(INJECT_MREMAP) ?:
			sys_call(SYS_mremap, shared.start, 0, shared.size, MREMAP_MAYMOVE);

	if (result < 0)
		return (int)result;
	*alias = (char *)result;
	return 0;
}

int sys_unmap(struct span span)
{
	/* First, since another thread may be given the addresses at once. */
	const bool was_own = own_remove(span);
	const int error =
		inject_failure(INJECT_MUNMAP) ?: (int)sys_call(SYS_munmap, span.start, span.size);

	if (error && was_own)
		own_add(span);
	return error;
}

/* Whether @advice changes only how fast pages come and go. */
static bool sys_advice_is_hint(int advice)
{
	return advice == MADV_HUGEPAGE || advice == MADV_NOHUGEPAGE || advice == MADV_COLD ||
	       advice == MADV_COLLAPSE || advice == MADV_POPULATE_WRITE;
}

int sys_advise(struct span span, int advice)
{
	int error = inject_failure(INJECT_MADVISE);

	if (error || !sys_advice_is_hint(advice))
		return error ? error : (int)sys_call(SYS_madvise, span.start, span.size, advice);
	if (!seccomp_begin_calls())
		return -EINVAL;
	error = (int)sys_call(SYS_madvise, span.start, span.size, advice);
	seccomp_end_calls();
	return error;
}

int sys_protect(struct span span, int protection)
{
	return inject_failure(INJECT_MPROTECT) ?:
		       (int)sys_call(SYS_mprotect, span.start, span.size, protection);
}

int sys_protect_with_key(struct span span, int protection, int key)
{
	return inject_failure(INJECT_MPROTECT) ?:
		       (int)sys_call(SYS_pkey_mprotect, span.start, span.size, protection, key);
}

void sys_restore_defaults(struct span span)
{
	sys_call(SYS_mprotect, span.start, span.size, PROT_READ | PROT_WRITE);
	if (seccomp_is_expected())
		return;
	sys_advise(span, MADV_DOFORK);
	sys_advise(span, MADV_KEEPONFORK);
	sys_advise(span, MADV_DODUMP);
}

bool sys_is_mapped(struct span span)
{
	/* Filters allow mremap(), which the C library's malloc uses. This tests only the first page. */
	if (seccomp_is_expected())
		return sys_call(SYS_mremap, span.start, geometry_page(), geometry_page(),
				MREMAP_MAYMOVE) != -EFAULT;
	return sys_call(SYS_madvise, span.start, span.size, MADV_NORMAL) != -ENOMEM;
}

/* Tries to grow @span in place. For several mappings the kernel says EFAULT before seeking room. */
bool sys_is_one_mapping(struct span span)
{
	const long error =
		sys_call(SYS_mremap, span.start, span.size, span.size + geometry_page(), 0);

	/* A sealed or hugetlb mapping at the start is refused before its length is looked at. */
	return error == -ENOMEM || error == -EAGAIN;
}

int sys_move(struct span from, char *to)
{
	const long result = inject_failure(INJECT_MREMAP) ?:
				    sys_call(SYS_mremap, from.start, from.size, from.size,
					     MREMAP_MAYMOVE | MREMAP_FIXED, to);

	return result < 0 ? (int)result : 0;
}

/* With no waiter to move, this only compares. */
bool sys_is_readable(const unsigned int *word)
{
	return sys_call(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, word, 0L) != -EFAULT;
}

void sys_futex_wait(_Atomic unsigned int *word, unsigned int expected, uint64_t deadline)
{
	const struct timespec length =
		clock_timespec(deadline == NEVER ? 0 : size_excess(deadline, clock_now()));

	/* The operation that the C library's locks use, which a filter is sure to allow. */
	sys_call(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, deadline == NEVER ? NULL : &length);
}

void sys_futex_wake_all(_Atomic unsigned int *word)
{
	sys_call(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void sys_futex_wake(_Atomic unsigned int *word)
{
	sys_call(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

static int sys_membarrier(enum membarrier_cmd command, enum membarrier_cmd registration)
{
	long error = inject_failure(INJECT_MEMBARRIER);

	if (error)
		return (int)error;
	error = sys_call(SYS_membarrier, command, 0, 0);
	if (error != -EPERM)
		return (int)error;
	/* EPERM means that the process has not yet registered for this command. */
	error = sys_call(SYS_membarrier, registration, 0, 0);
	return (int)(error ? error : sys_call(SYS_membarrier, command, 0, 0));
}

int sys_fence_threads(void)
{
	if (seccomp_is_expected())
		return -EPERM;
	return sys_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED,
			      MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

int sys_synchronise_cores(void)
{
	return sys_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE,
			      MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE);
}
