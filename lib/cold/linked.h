/* SPDX-License-Identifier: MIT */
/* A program that only links the library has no wrappers, and yet its advice must not be taken for the service's. */
#ifndef FALLOW_COLD_LINKED_H
#define FALLOW_COLD_LINKED_H

/* Leads the program's madvise() and syscall() past the cold service, unless a preload does so. */
void linked_intercept_advice(void);

#endif
