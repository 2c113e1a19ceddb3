// SPDX-License-Identifier: MIT
/* Templates enough to work the compiler, and containers that one thread fills and another frees. */
#include <cstdint>
#include <deque>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

struct alignas(256) Entry {
	std::string text;
	std::deque<int> numbers;
};

using Index = std::map<std::string, std::unique_ptr<Entry>>;

static Index make_index(int seed)
{
	Index index;

	for (int number = 0; number < 20000; number++) {
		auto entry = std::make_unique<Entry>();

		entry->text.assign(number * seed % 700, static_cast<char>('a' + number % 26));
		entry->numbers.assign(number % 200, seed);
		index["key " + std::to_string(number * 7919 % 15013)] = std::move(entry);
	}
	return index;
}

int main()
{
	std::vector<std::future<Index>> indexes;

	for (int seed = 1; seed <= 4; seed++)
		indexes.push_back(std::async(std::launch::async, make_index, seed));

	for (auto &pending : indexes) {
		std::unordered_map<std::string, std::size_t> totals;
		std::uint64_t checksum = 0;

		for (const auto &[key, entry] : pending.get()) {
			if (reinterpret_cast<std::uintptr_t>(entry.get()) % alignof(Entry)) {
				std::cerr << key << " is misaligned\n";
				return 1;
			}
			totals[entry->text] += entry->numbers.size();
			checksum = checksum * 31 + totals[entry->text];
		}
		std::cout << totals.size() << ' ' << checksum << '\n';
	}
}
