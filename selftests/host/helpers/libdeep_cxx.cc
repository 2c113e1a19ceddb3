// SPDX-License-Identifier: MIT
/* A plug-in in C++. With RTLD_DEEPBIND it binds to the C++ runtime's operators first. */
#include <new>

extern "C" char *deep_exchange(char *given)
{
	delete[] given;
	return new char[100];
}
