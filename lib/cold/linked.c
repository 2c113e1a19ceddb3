/* SPDX-License-Identifier: MIT */
/* Stands between the program and the C library, whichever of them was loaded first. */
#include "cold/linked.h"

#include <sys/mman.h>

#include "base/kernel/sys.h"
#include "base/loader/exports.h"
#include "base/loader/imports.h"
#include "base/loader/loader.h"
#include "base/message.h"
#include "cold/host.h"

static int linked_madvise(void *start, size_t size, int advice)
{
	return (int)sys_to_errno(fallow_cold_heeds(advice) ?
					 fallow_cold_madvise(start, size, advice) :
					 sys_call(SYS_madvise, start, size, advice));
}

/* Words that the caller has not passed are whatever the registers and the stack hold. */
static long linked_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	return number == SYS_madvise ? linked_madvise((void *)a, (size_t)b, (int)c) :
				       sys_to_errno(sys_call(number, a, b, c, d, e, f));
}

void linked_intercept_advice(void)
{
	int result;

	/* A plug-in could be unloaded while a thread was asleep in linked_syscall(). */
	if (loader_may_unload() || exports_find(exports_object_at(linked_madvise), "madvise"))
		return;
	result = imports_intercept("madvise", linked_madvise) ?:
			 imports_intercept("syscall", linked_syscall);
	if (result)
		message_warn("FALLOW_COLD: cannot watch the program's madvise(): %s",
			     message_error(result));
}
