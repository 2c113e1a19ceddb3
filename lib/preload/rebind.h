/* SPDX-License-Identifier: MIT */
/*
 * Points the C library's symbol table at a preload's functions. A plug-in opened with RTLD_DEEPBIND
 * looks there before it looks at any preload, and so does dlsym() with a handle or a version.
 */
#ifndef FALLOW_PRELOAD_REBIND_H
#define FALLOW_PRELOAD_REBIND_H

#define REBIND_NAME_SIZE 32

/* The linker joins every file's lists. They hold no pointers, so they cost a program's start nothing. */
#define REBIND_LIST(list, ...)                                            \
	static const char list##_here[][REBIND_NAME_SIZE] __attribute__(( \
		used, retain, section(#list), aligned(REBIND_NAME_SIZE))) = { __VA_ARGS__ }

/* Names, as strings, of exported functions that never call the next definition. */
#define REBIND_REPLACEMENTS(...) REBIND_LIST(rebind_replacements, __VA_ARGS__)

/*
 * Names of functions that do call it. Each is rebound only if the next definition is the C library's:
 * another wrapper would be led back to this one. exports_address() still gives the C library's own.
 */
#define REBIND_WRAPPERS(...) REBIND_LIST(rebind_wrappers, __VA_ARGS__)

/* Returns once every listed name has been rebound. It does not allocate, and keeps errno. */
void rebind_once(void);

#endif
