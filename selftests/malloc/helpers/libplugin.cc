// SPDX-License-Identifier: MIT
/* A C++ plug-in for a host written in C, which brings the C++ runtime in with it. */
#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

static const volatile size_t too_large = SIZE_MAX / 2;
static int handler_calls;

extern "C" {

void *plugin_create(size_t size)
{
	return new std::vector<char>(size);
}

void plugin_destroy(void *vector)
{
	delete static_cast<std::vector<char> *>(vector);
}

/* Return: how often the handler ran before bad_alloc was thrown, or -1 if it was not. */
int plugin_fail(int patience)
{
	handler_calls = -patience;
	if (patience) {
		std::set_new_handler([] {
			if (++handler_calls == 0)
				std::set_new_handler(nullptr);
		});
	}
	try {
		operator delete(operator new(too_large));
	} catch (const std::bad_alloc &) {
		return handler_calls + patience;
	}
	return -1;
}

void *plugin_fail_without_throwing()
{
	std::set_new_handler([] { throw std::bad_alloc(); });
	return operator new(too_large, std::nothrow);
}
}
