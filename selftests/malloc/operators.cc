// SPDX-License-Identifier: MIT
/* The twenty C++ operators behave as libstdc++'s do. */
#include <cstdio>
#include <dlfcn.h>
#include <exception>
#include <malloc.h>
#include <new>

#include "selftests/malloc/either.h"

using std::align_val_t;
using std::nothrow;

namespace
{

constexpr size_t mebibyte = 1 << 20;
constexpr size_t wide = 4096;
constexpr align_val_t widely{ wide };
const volatile size_t too_large = SIZE_MAX / 2;

/* A form of new, and one of the forms of delete that may follow it. */
struct form {
	void *(*create)(size_t);
	void (*destroy)(void *, size_t);
	size_t alignment;
	bool throws;
};

#define FORM(create, destroy, alignment, throws)                                           \
	form                                                                               \
	{                                                                                  \
		[](size_t size) { return operator create; },                               \
			[](void *block, size_t size HARNESS_UNUSED) { operator destroy; }, \
			alignment, throws                                                  \
	}

constexpr form forms[] = {
	FORM(new (size), delete (block), 16, true),
	FORM(new (size), delete (block, size), 16, true),
	FORM(new (size, nothrow), delete (block, nothrow), 16, false),
	FORM(new[](size), delete[](block), 16, true),
	FORM(new[](size), delete[](block, size), 16, true),
	FORM(new[](size, nothrow), delete[](block, nothrow), 16, false),
	FORM(new (size, widely), delete (block, widely), wide, true),
	FORM(new (size, widely), delete (block, size, widely), wide, true),
	FORM(new (size, widely, nothrow), delete (block, widely, nothrow), wide, false),
	FORM(new[](size, widely), delete[](block, widely), wide, true),
	FORM(new[](size, widely), delete[](block, size, widely), wide, true),
	FORM(new[](size, widely, nothrow), delete[](block, widely, nothrow), wide, false),
};

struct refusal : std::bad_alloc {
};

int handler_calls;
void *reserve;

/* Return: whether @form threw an @Exception. It must not have returned a block. */
template <typename Exception> bool throws(const form &form)
{
	try {
		EXPECT_NULL(form.create(too_large));
	} catch (const Exception &) {
		return true;
	}
	return false;
}

} // namespace

TEST(all_twenty_are_exported)
{
	static const char *const prefixes[] = { "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv" };
	static const char *const suffixes[] = {
		"",  "RKSt9nothrow_t",	 "St11align_val_t", "St11align_val_tRKSt9nothrow_t",
		"m", "mSt11align_val_t",
	};

	for (const char *prefix : prefixes) {
		/* Only delete has sized forms. */
		for (size_t i = 0; i < (prefix[2] == 'd' ? 6U : 4U); i++) {
			Dl_info place = {};
			char name[64];

			snprintf(name, sizeof(name), "%s%s", prefix, suffixes[i]);
			dladdr(dlsym(RTLD_DEFAULT, name), &place);
			if (!EXPECT_MATCH("*/libfallow-malloc.so", place.dli_fname))
				TH_LOG("%s is not Fallow's", name);
		}
	}
}

FIXTURE(operators){};
FIXTURE_EITHER_MALLOC(operators);

TEST_F_WITH(operators, every_form_allocates_aligned_and_frees, WITHOUT_A_PAGER)
{
	uint64_t before = fallow_live_bytes();

	for (const form &form : forms) {
		form.destroy(nullptr, 0);
		for (size_t size = 0; size <= 16 * mebibyte; size = 7 * size + 1) {
			void *blocks[] = { form.create(size), form.create(size) };

			ASSERT_NE(blocks[0], blocks[1]);
			for (void *block : blocks) {
				ASSERT_NE(nullptr, block);
				EXPECT_EQ(0, misalignment(block, form.alignment));
				EXPECT_LE(size, malloc_usable_size(block));
				form.destroy(block, size);
			}
		}
		EXPECT_EQ(before, fallow_live_bytes());
	}
}

TEST_F(operators, failure_throws_bad_alloc_or_returns_null)
{
	for (const form &form : forms)
		EXPECT_EQ(form.throws, throws<std::bad_alloc>(form));
}

TEST_F(operators, handler_is_called_until_it_steps_down)
{
	for (const form &form : forms) {
		handler_calls = 0;
		std::set_new_handler([] {
			if (++handler_calls == 3)
				std::set_new_handler(nullptr);
		});
		EXPECT_EQ(form.throws, throws<std::bad_alloc>(form));
		EXPECT_EQ(3, handler_calls);
	}
}

TEST_F(operators, handlers_exception_passes_through_or_becomes_null)
{
	std::set_new_handler([] { throw refusal(); });
	for (const form &form : forms)
		EXPECT_EQ(form.throws, throws<refusal>(form));
	EXPECT_EQ(0, std::uncaught_exceptions());
	EXPECT_FALSE(std::current_exception());
}

TEST_WITH(handler_that_frees_memory_lets_new_succeed, .env = { "FALLOW_LIMIT=64M" })
{
	constexpr size_t size = 40 * mebibyte;

	std::set_new_handler([] {
		ASSERT_EQ(1, ++handler_calls);
		free(reserve);
	});
	for (const form &form : forms) {
		void *block;

		handler_calls = 0;
		reserve = malloc(size);
		block = form.create(size);
		EXPECT_NE(nullptr, block);
		EXPECT_EQ(1, handler_calls);
		form.destroy(block, size);
	}
}

TEST_HARNESS_MAIN
