/* SPDX-License-Identifier: MIT */
/* Raw system calls. The C library's syscall() would set errno, and preloads wrap it. */
#ifndef FALLOW_BASE_KERNEL_SYSCALL_H
#define FALLOW_BASE_KERNEL_SYSCALL_H

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYS_ARGUMENTS_MAX 6

/* Returns the call's result, or a negative errno. */
long sys_call(long number, ...);

/* From what sys_call() returns, to what the C library would. */
long sys_to_errno(long result);

#endif
