/* SPDX-License-Identifier: MIT */
/* The protection key. Changing a thread's rights takes an instruction, and no system call. */
#include "code/key.h"

#include <fallow/code.h>

#include "base/kernel/inject.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/threads/atomic.h"
#include "service/thread.h"

#define KEY_NONE (-1)

static _Atomic int key = KEY_NONE;
static THREAD_LOCAL unsigned int unlocks;

int key_get(void)
{
	int fresh = inject_failure(INJECT_PKEY);

	if (fresh)
		return fresh;
	if (relaxed_load(&key) != KEY_NONE)
		return relaxed_load(&key);
	fresh = (int)sys_call(SYS_pkey_alloc, 0, PKEY_DISABLE_WRITE);
	if (fresh < 0)
		return fresh;
	/* The kernel may have keys on a processor for which the C library does not. */
	if (pkey_set(fresh, PKEY_DISABLE_WRITE)) {
		sys_call(SYS_pkey_free, fresh);
		return -ENOSYS;
	}
	relaxed_store(&key, fresh);
	/* A collection or an allocation inside a scope may start a thread. */
	service_threads_honour_key(fresh);
	return fresh;
}

void key_unlock(void)
{
	ASSERT(relaxed_load(&key) != KEY_NONE);
	unlocks++;
	pkey_set(relaxed_load(&key), 0);
}

void key_lock(void)
{
	ASSERT(unlocks);
	if (!--unlocks)
		pkey_set(relaxed_load(&key), PKEY_DISABLE_WRITE);
}

void fallow_code_allow_reads(void)
{
	const int known = relaxed_load(&key);

	if (known != KEY_NONE)
		pkey_set(known, unlocks ? 0 : PKEY_DISABLE_WRITE);
}
