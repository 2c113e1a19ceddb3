// SPDX-License-Identifier: MIT
/*
 * Has a malloc of its own, and counts on the C and C++ libraries and a C++ plug-in to call it. It exits
 * with the number of the first check that fails.
 */
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <new>

namespace
{
alignas(64) char arena[1 << 22];
size_t used;
void *last_freed;

bool is_own(const void *block)
{
	return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(arena) < used;
}

struct alignas(64) Aligned {
	char bytes[64];
};

template <typename Item> bool comes_and_goes_here(Item *item)
{
	const uintptr_t address = reinterpret_cast<uintptr_t>(item);
	const bool came = is_own(item);

	delete item;
	return came && reinterpret_cast<uintptr_t>(last_freed) == address;
}
} // namespace

extern "C" {
void *malloc(size_t size) noexcept
{
	char *block = arena + used;

	used += size / 64 * 64 + 64;
	return block;
}

void *aligned_alloc(size_t, size_t size) noexcept
{
	return malloc(size);
}

void *calloc(size_t count, size_t size) noexcept
{
	return malloc(count * size);
}

void *realloc(void *block, size_t size) noexcept
{
	return block ? std::memmove(malloc(size), block, size) : malloc(size);
}

void free(void *block) noexcept
{
	if (block && !is_own(block))
		std::abort();
	last_freed = block;
}
}

int main(int, char **argv)
{
	void *plugin = dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND);
	char *array;

	if (!plugin)
		return 1;
	array = reinterpret_cast<char *(*)(char *)>(dlsym(plugin, "deep_exchange"))(new char[100]);
	delete[] array;
	if (!comes_and_goes_here(new long) || !comes_and_goes_here(new (std::nothrow) long))
		return 2;
	if (!comes_and_goes_here(new Aligned) || !comes_and_goes_here(new (std::nothrow) Aligned))
		return 3;
	return is_own(reallocarray(malloc(8), 8, 8)) ? 0 : 4;
}
