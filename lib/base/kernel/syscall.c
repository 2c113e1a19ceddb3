/* SPDX-License-Identifier: MIT */
/* The instructions that enter the kernel. */
#include "base/kernel/syscall.h"

#include <stdarg.h>

#if defined(__x86_64__)
static long syscall_enter(long number, const long arguments[SYS_ARGUMENTS_MAX])
{
	register long fourth __asm__("r10") = arguments[3];
	register long fifth __asm__("r8") = arguments[4];
	register long sixth __asm__("r9") = arguments[5];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
			   "r"(fifth), "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}
#elif defined(__aarch64__)
static long syscall_enter(long number, const long arguments[SYS_ARGUMENTS_MAX])
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = arguments[0];
	register long x1 __asm__("x1") = arguments[1];
	register long x2 __asm__("x2") = arguments[2];
	register long x3 __asm__("x3") = arguments[3];
	register long x4 __asm__("x4") = arguments[4];
	register long x5 __asm__("x5") = arguments[5];

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}
#else
#error "write the system-call sequence for this architecture"
#endif

long sys_call(long number, ...)
{
	long arguments[SYS_ARGUMENTS_MAX];
	va_list values;

	va_start(values, number);
	for (size_t i = 0; i < SYS_ARGUMENTS_MAX; i++)
		arguments[i] = va_arg(values, long);
	va_end(values);
	return syscall_enter(number, arguments);
}

long sys_to_errno(long result)
{
	enum {
		ERRNO_MAX = 4095
	};

	if (result >= 0 || result < -ERRNO_MAX)
		return result;
	errno = (int)-result;
	return -1;
}
