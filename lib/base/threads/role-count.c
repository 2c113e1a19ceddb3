/* SPDX-License-Identifier: MIT */
/* Counts the host's threads. port_is_single_threaded() is no use: Fallow's first thread ends that. */
#include "base/port/port.h"
#include "base/threads/role.h"

unsigned int role_count_threads(void)
{
	return port_count_threads();
}

bool role_host_is_alone(void)
{
	const unsigned int at_work = role_threads_at_work;

	return role_count_threads() == at_work + 1 && role_threads_at_work == at_work;
}
