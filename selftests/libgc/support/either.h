/* SPDX-License-Identifier: MIT */
/* Runs a test on the system's libgc, on the newest one, and on Fallow in their place. */
#ifndef SELFTESTS_LIBGC_EITHER_H
#define SELFTESTS_LIBGC_EITHER_H

#include "selftests/libgc/support/watch.h"

enum collector {
	COLLECTOR_FALLOW,
	COLLECTOR_SYSTEM,
	COLLECTOR_NEWEST,
};

void either_choose_fallow(void);
void either_choose_newest(void);

/* Fails the test if another one serves the program. */
void either_check(enum collector collector);

#define EITHER_ADD(fixture, name, collector, choose)                     \
	FIXTURE_VARIANT_ADD_WITH(fixture, name, .before_exec = (choose)) \
	{                                                                \
		(collector)                                              \
	}

/* The collector has not been started when a test begins. */
#define FIXTURE_EITHER(fixture)                                              \
	FIXTURE(fixture){};                                                  \
	FIXTURE_VARIANT(fixture)                                             \
	{                                                                    \
		enum collector collector;                                    \
	};                                                                   \
	FIXTURE_SETUP(fixture)                                               \
	{                                                                    \
		either_check(variant->collector);                            \
	}                                                                    \
	EITHER_ADD(fixture, fallow, COLLECTOR_FALLOW, either_choose_fallow); \
	EITHER_ADD(fixture, system, COLLECTOR_SYSTEM, NULL);                 \
	EITHER_ADD(fixture, newest, COLLECTOR_NEWEST, either_choose_newest)

/* Returns what @action writes to standard error. It is good until the next call. */
const char *either_errors_of(void (*action)(void));

/* Wipes the stack and collects, and then runs any finalizers. */
void either_collect(void);

#endif
