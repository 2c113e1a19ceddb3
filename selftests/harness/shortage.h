/* SPDX-License-Identifier: MIT */
/* A shortage of memory that passes. */
#ifndef SELFTESTS_SHORTAGE_H
#define SELFTESTS_SHORTAGE_H

#include <pthread.h>

#include "base/kernel/inject.h"

/* Makes @call fail with ENOMEM at least @failures times. Returns the thread that ends that. */
pthread_t shortage_begin(enum inject_call call, unsigned int failures);

#endif
