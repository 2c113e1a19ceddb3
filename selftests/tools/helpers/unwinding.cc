/* SPDX-License-Identifier: MIT */
/* Allocates while exceptions unwind, while the loader's list is walked, and while libraries load. */
#include <atomic>
#include <chrono>
#include <dlfcn.h>
#include <link.h>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace
{
std::atomic<bool> finished;
char *volatile sink;

struct Cleanup {
	~Cleanup()
	{
		const std::vector<char> scratch(20000);
	}
};

int allocate_under_the_lock(dl_phdr_info *, size_t, void *)
{
	const Cleanup cleanup;

	return 0;
}

std::atomic<bool> is_listing;

/* The loader's first lock is held here, and dlopen() holds its others while it waits for that. */
int allocate_while_a_dlopen_waits(dl_phdr_info *, size_t, void *)
{
	is_listing = true;
	std::this_thread::sleep_for(std::chrono::milliseconds(50));
	sink = new char[1 << 20];
	delete[] sink;
	return 1;
}

void take_the_first_sample_during_a_dlopen(const char *path)
{
	std::thread lister([] { dl_iterate_phdr(allocate_while_a_dlopen_waits, nullptr); });

	while (!is_listing)
		std::this_thread::yield();
	dlclose(dlopen(path, RTLD_NOW));
	lister.join();
}

void throw_once()
{
	try {
		const Cleanup cleanup;

		throw std::runtime_error(std::string(20000, 'x'));
	} catch (const std::runtime_error &) {
	}
}
} // namespace

namespace shop
{
template <typename Item> __attribute__((noinline)) void hoard(size_t count)
{
	sink = reinterpret_cast<char *>(new (std::nothrow) Item[count]);
}
} // namespace shop

int main(int, char **argv)
{
	take_the_first_sample_during_a_dlopen(argv[1]);

	std::thread walker([] {
		/* The lock is not fair, and would never be anyone else's. */
		for (; !finished; std::this_thread::sleep_for(std::chrono::microseconds(20)))
			dl_iterate_phdr(allocate_under_the_lock, nullptr);
	});
	std::thread thrower([] {
		while (!finished)
			std::thread(throw_once).join();
	});

	for (int i = 0; i < 100; i++) {
		void *library = dlopen(argv[1], RTLD_NOW);

		throw_once();
		if (!library || dlclose(library))
			std::abort();
	}
	finished = true;
	walker.join();
	thrower.join();
	shop::hoard<long>(1 << 20);
}
