// SPDX-License-Identifier: MIT
/* Trades arrays with the C++ plug-in that its argument names. */
#include <dlfcn.h>

int main(int, char **argv)
{
	void *plugin = dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND);

	if (!plugin)
		return 1;
	delete[] reinterpret_cast<char *(*)(char *)>(dlsym(plugin, "deep_exchange"))(new char[100]);
}
