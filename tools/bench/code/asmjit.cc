/* SPDX-License-Identifier: MIT */
/* asmjit's allocator with its dual mapping. The variant "filled" also fills freed code with traps. */
#include <cstring>

#include <asmjit/core.h>

#include "tools/bench/code/subject.h"

extern "C" [[noreturn]] void workload_fail(const char *format, ...);

static asmjit::JitAllocator *allocator;

void subject_open(const char *variant)
{
	asmjit::JitAllocator::CreateParams parameters{};

	parameters.options = asmjit::JitAllocatorOptions::kUseDualMapping;
	if (std::strcmp(variant, "filled") == 0)
		parameters.options |= asmjit::JitAllocatorOptions::kFillUnusedMemory;
	allocator = new asmjit::JitAllocator(&parameters);
}

void subject_install(function *functions, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		void *writable;

		if (allocator->alloc(&functions[i].handle, &writable, FUNCTION_SIZE))
			workload_fail("asmjit refused a function");
		std::memcpy(writable, functions[i].bytes, FUNCTION_SIZE);
		asmjit::VirtMem::flushInstructionCache(functions[i].handle, FUNCTION_SIZE);
		functions[i].start = functions[i].handle;
	}
	subject_synchronise_cores();
}

void subject_free(const function *function)
{
	if (allocator->release(function->handle))
		workload_fail("asmjit would not free a function");
}
