// SPDX-License-Identifier: MIT
/*
 * Wraps the C library's functions as tracing and faking preloads do: each wrapper allocates, and none may
 * run before the constructor. It ends the process if Fallow is the caller.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef long function(long, long, long, long, long, long, long);

static bool is_ready;

static bool is_in_fallow(const void *address)
{
	Dl_info found;

	return dladdr(address, &found) && strstr(found.dli_fname, "libfallow");
}

static void check(const char *name, const void *caller)
{
	static const char text[] = "Fallow has called a wrapper of ";
	long (*write_bytes)(int, const char *, size_t) = dlsym(RTLD_NEXT, "write");

	/* Where Fallow's own wrapper comes first, it passes the program's calls on. */
	if (is_ready && (!is_in_fallow(caller) || is_in_fallow(dlsym(RTLD_DEFAULT, name)))) {
		free(malloc(300000));
		return;
	}
	write_bytes(2, text, strlen(text));
	write_bytes(2, name, strlen(name));
	__builtin_trap();
}

__attribute__((constructor)) static void start(void)
{
	is_ready = true;
}

#define WRAP(name)                                                                 \
	function wrap_##name __asm__(#name);                                       \
	long wrap_##name(long a, long b, long c, long d, long e, long f, long g)   \
	{                                                                          \
		check(#name, __builtin_return_address(0));                         \
		return ((function *)dlsym(RTLD_NEXT, #name))(a, b, c, d, e, f, g); \
	}

WRAP(clock_gettime)
WRAP(clock_nanosleep)
WRAP(close)
WRAP(dl_iterate_phdr)
WRAP(get_nprocs)
WRAP(getauxval)
WRAP(getpid)
WRAP(getrlimit)
WRAP(gettid)
WRAP(ioctl)
WRAP(madvise)
WRAP(mmap)
WRAP(mprotect)
WRAP(mremap)
WRAP(munmap)
WRAP(open)
WRAP(prctl)
WRAP(pthread_create)
WRAP(pthread_join)
WRAP(pthread_key_create)
WRAP(pthread_mutex_lock)
WRAP(pthread_setspecific)
WRAP(pthread_sigmask)
WRAP(read)
WRAP(sched_getaffinity)
WRAP(sched_getcpu)
WRAP(sched_getscheduler)
WRAP(sched_yield)
WRAP(strtoul)
WRAP(strtoull)
WRAP(syscall)
WRAP(unshare)
