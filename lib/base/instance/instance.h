/* SPDX-License-Identifier: MIT */
/*
 * An instance is one copy of Fallow's state. libfallow.so has one, and so does each library that
 * replaces malloc. Of those in a process only the leader starts, and the rest lead to it.
 *
 * Instances of different releases find each other by these names, so their meanings never change.
 */
#ifndef FALLOW_BASE_INSTANCE_INSTANCE_H
#define FALLOW_BASE_INSTANCE_INSTANCE_H

#include <stdbool.h>

#include "base/compiler.h"

#define INSTANCE_START "fallow_instance_start"
#define INSTANCE_IS_RUNNING "fallow_instance_is_running"

/* A program with libfallow-malloc.a in it may export nothing, so it has this note. */
#define INSTANCE_NOTE_NAME "Fallow"
#define INSTANCE_NOTE_TYPE 2

typedef void instance_constructor(int count, char **arguments, char **environment);

/* Runs the constructors, unless they have run. */
PRIVATE_API instance_constructor fallow_instance_start;
PRIVATE_API extern bool fallow_instance_is_running;

#endif
