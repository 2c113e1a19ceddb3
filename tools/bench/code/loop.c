/* SPDX-License-Identifier: MIT */
/* Installs, calls and frees functions, and then keeps many to see what they take. */
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/bench/code/subject.h"
#include "tools/bench/support/measure.h"
#include "tools/bench/support/workload.h"

#define BATCH_MAX 64
#define KEPT 8192

static struct function functions[BATCH_MAX];
static atomic_bool finished;

void subject_synchronise_cores(void)
{
	if (!__libc_single_threaded &&
	    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0))
		workload_fail("membarrier failed");
}

static void function_return(struct function *function, uint16_t value)
{
#ifdef __x86_64__
	/* mov $value, %eax; ret */
	const unsigned char code[] = { 0xb8, value & 0xff, value >> 8, 0, 0, 0xc3 };
#else
	/* movz w0, value; ret */
	const uint32_t code[] = { 0x52800000 | (uint32_t)value << 5, 0xd65f03c0 };
#endif
	memcpy(function->bytes, code, sizeof(code));
}

static void function_check(const struct function *function, uint16_t value)
{
	if (((uint32_t(*)(void))(uintptr_t)function->start)() != value)
		workload_fail("the function at %p returned the wrong value", function->start);
}

static void *run_until_finished(void *function)
{
	while (!atomic_load_explicit(&finished, memory_order_relaxed))
		function_check(function, 7);
	return NULL;
}

static void install_and_call(size_t batch, size_t first)
{
	for (size_t i = 0; i < batch; i++)
		function_return(&functions[i], (uint16_t)(first + i));
	subject_install(functions, batch);
	for (size_t i = 0; i < batch; i++)
		function_check(&functions[i], (uint16_t)(first + i));
}

/* Returns the nanoseconds for each function. */
static double churn(size_t batch, int64_t duration)
{
	const int64_t started = measure_ns(CLOCK_MONOTONIC);
	int64_t elapsed;
	size_t count = 0;

	do {
		for (const size_t end = count + 1024; count < end; count += batch) {
			install_and_call(batch, count);
			for (size_t i = 0; i < batch; i++)
				subject_free(&functions[i]);
		}
		elapsed = measure_ns(CLOCK_MONOTONIC) - started;
	} while (elapsed < duration);
	return (double)elapsed / (double)count;
}

int main(int argc, char **argv)
{
	static struct function busy;
	pthread_t runner;
	size_t batch, others;
	int64_t duration;
	double before;

	workload_expect_arguments(argc, 4, "VARIANT BATCH OTHER_THREADS MILLISECONDS");
	batch = workload_number(argv[2], 1, BATCH_MAX);
	others = workload_number(argv[3], 0, 1);
	duration = (int64_t)workload_number(argv[4], 1, 60000) * 1000000;
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0))
		workload_fail("membarrier is not to be had");
	subject_open(argv[1]);
	if (others) {
		function_return(&busy, 7);
		subject_install(&busy, 1);
		if (pthread_create(&runner, NULL, run_until_finished, &busy))
			workload_fail("cannot start a thread");
	}
	churn(batch, duration / 4);
	measure_report("ns_per_op", churn(batch, duration));
	finished = true;
	if (others)
		pthread_join(runner, NULL);

	before = measure_proportional_mib();
	for (size_t count = 0; count < KEPT; count += batch)
		install_and_call(batch, count);
	measure_report("resident_bytes", (measure_proportional_mib() - before) * MIB / KEPT);
	return puts("every function returned its own number") < 0;
}
