// SPDX-License-Identifier: MIT
/* The random choices of model tests. */
#include "selftests/harness/model.h"

#include "selftests/harness/harness.h"
#include "selftests/harness/pattern.h"

static uint64_t seed = 1;

size_t model_begin(size_t steps)
{
	seed = harness_setting("SELFTEST_SEED", seed);
	return harness_setting("SELFTEST_STEPS", steps);
}

size_t model_choose(size_t count)
{
	return pattern_random(&seed) % count;
}
