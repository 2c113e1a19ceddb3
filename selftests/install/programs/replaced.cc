// SPDX-License-Identifier: MIT
/* A C++ program that never names malloc. It prints "ok" if the runtime and the kernel behave as ever. */
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <iostream>
#include <list>
#include <new>
#include <string>
#include <thread>

static std::list<std::string> kept;

static void grow()
{
	for (int i = 0; i < 24 * 1024; i++)
		kept.emplace_back(1024, 'x');
}

static bool exhaustion_throws()
{
	static volatile size_t too_large = PTRDIFF_MAX;

	try {
		::operator delete(::operator new(too_large));
	} catch (const std::bad_alloc &) {
		return !::operator new(too_large, std::nothrow);
	}
	return false;
}

static bool child_can_allocate()
{
	int status;

	if (!fork()) {
		grow();
		_exit(0);
	}
	return wait(&status) > 0 && !status;
}

int main()
{
	grow();
	/* The kernel refuses this beside another thread, such as Fallow's. */
	if (unshare(CLONE_THREAD) || !exhaustion_throws() || !child_can_allocate())
		return 1;
	std::thread(grow).join();
	std::cout << "ok\n";
}
