/* SPDX-License-Identifier: MIT */
/* Turns the calling thread's stack into a site in the profile store. */
#ifndef FALLOW_PROFILE_STACK_H
#define FALLOW_PROFILE_STACK_H

#include <stdint.h>

#include "base/loader/loader.h"

/* Finds the program's file now, since a filter may have arrived by the first sample. */
void stack_note_program(void);

/* @class_name is NULL for a block from malloc. Returns the site's id, or 0 if there is no room. */
uint32_t stack_find_site(struct caller caller, const char *class_name);

#endif
