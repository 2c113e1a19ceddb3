/* SPDX-License-Identifier: MIT */
/* Changing a process's privileges, namespaces or sandbox while Fallow has threads in it. */
#ifndef FALLOW_PRIVILEGE_H
#define FALLOW_PRIVILEGE_H

#include <fallow/api.h>

/**
 * enum fallow_change - What a call without Fallow's threads does.
 * @FALLOW_CHANGE_PRIVILEGES: It changes capabilities, identity, namespaces or Landlock rules, or
 *	needs the process to have one thread. Fallow's threads come back afterwards.
 * @FALLOW_CHANGE_SECCOMP: It installs a seccomp filter, and perhaps does the above too. Unless it
 *	returns a negative number, Fallow never has a thread again, and makes only the system calls that
 *	the C library's malloc would.
 */
enum fallow_change {
	FALLOW_CHANGE_PRIVILEGES,
	FALLOW_CHANGE_SECCOMP,
};

/**
 * fallow_call_without_threads() - Call a function while the process has none of Fallow's threads.
 * @change: What the function does.
 * @function: Runs on the calling thread, and may allocate. It must return.
 * @data: Its argument.
 *
 * Capabilities, seccomp filters and Landlock rules belong to a thread, and the kernel refuses some
 * namespace calls to a process with several. So Fallow's threads leave first, and are started again from
 * the calling thread, which gives them what it has become. Cold pages are restored and open snapshots
 * loaded whole beforehand.
 *
 * The preloads do this by themselves for calls that go through the C library. It is for a program that
 * only links Fallow, or that makes such system calls inline.
 *
 * Return: What @function returned, with errno as it left it.
 */
FALLOW_API long fallow_call_without_threads(enum fallow_change change, long (*function)(void *data),
					    void *data);

#endif
