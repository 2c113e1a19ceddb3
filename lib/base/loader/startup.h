/* SPDX-License-Identifier: MIT */
/* The order of the constructors. Allocation works before them all, on default settings. */
#ifndef FALLOW_BASE_LOADER_STARTUP_H
#define FALLOW_BASE_LOADER_STARTUP_H

#define STARTUP_BASE __attribute__((constructor(101)))
#define STARTUP_LAYER __attribute__((constructor(102)))

/* Where Fallow replaces malloc. Constructors without a priority come after it. */
#define STARTUP_MALLOC __attribute__((constructor(103)))

/*
 * Destructors that act if loader_is_unloading(), in their order. They must follow all of the
 * plug-in's own destructors, and so use priorities that are reserved for a runtime.
 */
#if !defined(__clang__) || __clang_major__ >= 18
#pragma GCC diagnostic ignored "-Wprio-ctor-dtor"
#endif
#define UNLOAD_THREADS __attribute__((destructor(100)))
#define UNLOAD_MEMORY __attribute__((destructor(99)))

#endif
