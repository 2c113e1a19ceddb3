// SPDX-License-Identifier: MIT
/* Linking this in makes the harness start a program's tests with Fallow's malloc preloaded. */
#include "selftests/harness/heap.h"

const char harness_preload[] = MALLOC_PRELOAD;
