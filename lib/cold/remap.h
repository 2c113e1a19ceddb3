/* SPDX-License-Identifier: MIT */
/* Follows an mremap() that no wrapper has seen. */
#ifndef FALLOW_COLD_REMAP_H
#define FALLOW_COLD_REMAP_H

#include "base/data/span.h"

/* The host has moved @span to @destination, with its registration and advice. This copies the records there. */
void remap_follow(struct span span, char *destination);

#endif
