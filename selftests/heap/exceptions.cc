// SPDX-License-Identifier: MIT
// A C++ exception may leave a blocking call.
#include <stdexcept>

#include <fallow/fallow.h>

#include "selftests/harness/harness.h"

static void fail(void *)
{
	throw std::runtime_error("no such file");
}

static void fail_in_another_heap(void *thread)
{
	fallow_call_blocking(static_cast<fallow_thread *>(thread), fail, nullptr);
}

static fallow_thread *attach(bool is_shared)
{
	fallow_heap_options options = {};

	options.size = sizeof(options);
	options.is_shared = is_shared;
	return fallow_attach(fallow_heap_create(&options, nullptr), nullptr);
}

static bool throws(fallow_thread *thread, void (*function)(void *), void *data)
{
	try {
		fallow_call_blocking(thread, function, data);
	} catch (const std::runtime_error &) {
		return true;
	}
	return false;
}

TEST(exception_ends_each_blocking_call_that_it_leaves)
{
	fallow_thread *const shared = attach(true), *const alone = attach(false);

	for (int round = 0; round < 3; round++) {
		EXPECT_TRUE(throws(shared, fail, nullptr));
		EXPECT_TRUE(throws(shared, fail_in_another_heap, alone));
		EXPECT_EQ(0, fallow_collect(shared, FALLOW_COLLECT_FULL));
		EXPECT_EQ(0, fallow_collect(alone, FALLOW_COLLECT_FULL));
	}
}

TEST_HARNESS_MAIN
