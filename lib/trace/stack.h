/* SPDX-License-Identifier: MIT */
/* Turns the calling thread's stack into a site in the archive. */
#ifndef FALLOW_TRACE_STACK_H
#define FALLOW_TRACE_STACK_H

#include <stdint.h>

#include "base/loader.h"

/* @class_name is NULL for a block from malloc. Returns 0 if the archive is full. */
uint32_t stack_find_site(struct caller caller, const char *class_name);

#endif
