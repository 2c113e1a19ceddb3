/* SPDX-License-Identifier: MIT */
/* For model tests, in which SELFTEST_SEED and SELFTEST_STEPS choose another run, or a longer one. */
#ifndef SELFTESTS_MODEL_H
#define SELFTESTS_MODEL_H

#include <stddef.h>

/* The options of a test that an assertion in @file must end. */
#define FOUND_IN(file) .signal = SIGABRT, .message = "fallow: * is false at *" file ":*"

/* Seeds model_choose(). Returns how many steps to take, which is @steps by default. */
size_t model_begin(size_t steps);

/* A number below @count. */
size_t model_choose(size_t count);

#endif
