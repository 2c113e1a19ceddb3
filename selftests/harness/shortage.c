// SPDX-License-Identifier: MIT
/* Ends an injected failure from another thread, since the test's own is waiting for a page. */
#include "selftests/harness/shortage.h"

#include <errno.h>
#include <unistd.h>

#include "selftests/harness/expect.h"

static enum inject_call failing_call;
static unsigned int failures_wanted;

static void *shortage_end(void *unused)
{
	while (fallow_injected(failing_call) < failures_wanted)
		usleep(1000);
	fallow_inject(failing_call, 0, 0);
	return unused;
}

pthread_t shortage_begin(enum inject_call call, unsigned int failures)
{
	pthread_t ender;

	failing_call = call;
	failures_wanted = fallow_injected(call) + failures;
	ASSERT_EQ(0, pthread_create(&ender, NULL, shortage_end, NULL));
	fallow_inject(call, 1, ENOMEM);
	return ender;
}
