/* SPDX-License-Identifier: MIT */
/*
 * musl's loader has an allocator of its own, calls back with no lock held, never unloads a library,
 * and takes its locks through fork.
 */
#include "base/compiler.h"
#include "base/loader/loader.h"

bool loader_is_caller(UNUSED struct caller caller)
{
	return false;
}

bool loader_is_locked_here(void)
{
	return false;
}

bool loader_may_unload(void)
{
	return false;
}

bool loader_is_unloading(void)
{
	return false;
}

bool loader_recover_from_fork(void)
{
	return true;
}
