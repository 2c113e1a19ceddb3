/* SPDX-License-Identifier: MIT */
/* A library with room for roots, in both of its kinds of data. */
void *initialised[256] = { &initialised };
void *zeroed[256];
