// SPDX-License-Identifier: MIT
/* A program that replaces only the basic operators gets them for every form built on them. */
#include <cstdlib>
#include <new>

#include "selftests/harness/harness.h"

namespace
{

int created, destroyed;

}

void *operator new(size_t size)
{
	created++;
	return malloc(size);
}

void operator delete(void *block) noexcept
{
	destroyed++;
	free(block);
}

TEST(array_sized_and_nothrow_forms_call_the_programs_own)
{
	created = destroyed = 0;
	operator delete[](operator new[](8));
	operator delete(operator new(8, std::nothrow), std::nothrow);
	operator delete[](operator new[](8, std::nothrow), 8);
	EXPECT_EQ(3, created);
	EXPECT_EQ(3, destroyed);
}

TEST_HARNESS_MAIN
