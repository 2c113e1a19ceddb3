// SPDX-License-Identifier: MIT
/* Threads that serve requests flat out. Everything is allocated in the shared heap. */
#include <stdio.h>

#include "tools/bench/heap/collector/collector.h"
#include "tools/bench/shared/accounts.h"
#include "tools/bench/shared/workers.h"
#include "tools/bench/support/measure.h"

static size_t requests;

static size_t server_serve(size_t index, size_t threads)
{
	const size_t count = (requests + index) / threads;
	uint64_t random = index + 1;

	for (uint64_t stamp = 0; stamp < count; stamp++)
		accounts_serve(&random, stamp);
	return count;
}

int main(int argc, char **argv)
{
	size_t threads, accounts, served;

	workload_expect_arguments(argc, 4, "THREADS LIMIT_MIB ACCOUNTS REQUESTS");
	threads = workload_number(argv[1], 1, WORKLOAD_MAX_THREADS);
	accounts = workload_number(argv[3], 32 * KIB, INT32_MAX);
	requests = workload_number(argv[4], threads, UINT32_MAX);
	run_start_in(argv[2], "shared");

	accounts_create(accounts);
	run_restart();
	served = workers_run(server_serve, threads);
	measure_report("ops_per_s", (double)served * 1e9 / (double)run_finish());
	accounts_check_all();
	collector_report_live();
	printf("%zu requests\n", served);
	return 0;
}
