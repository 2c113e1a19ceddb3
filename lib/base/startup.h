/* SPDX-License-Identifier: MIT */
/* The order of the constructors. Allocation works before them all, on default settings. */
#ifndef FALLOW_BASE_STARTUP_H
#define FALLOW_BASE_STARTUP_H

#define STARTUP_BASE __attribute__((constructor(101)))
#define STARTUP_LAYER __attribute__((constructor(102)))
#define STARTUP_CODE __attribute__((constructor(103)))
#define STARTUP_HEAP __attribute__((constructor(104)))

#endif
