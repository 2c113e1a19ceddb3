/* SPDX-License-Identifier: MIT */
/* Keeps the loan's account. */
#include "cold/loan.h"

#include <string.h>

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/proc.h"

/* The allowance is this share of the child's size at its start, with its file. That leaves room for the pages that it keeps. */
#define ALLOWANCE_SHARE 2
#define ALLOWANCE_LEAST (8 * MIB)

/* How often a page may be lent. A walk of a hash table meets a page once for each value on it. */
#define LENDINGS_MAX 5

#define TIGHT_TIME (100 * MILLISECOND)

static struct {
	size_t allowance; /* 0 if there is no loan */
	size_t kept;	  /* for having come back too often */
	uint64_t tight_until;
} loan;

void loan_open(void)
{
	const size_t inherited = relaxed_load(&counters.values[COUNTER_COLD_BYTES]);
	struct proc_sizes sizes;
	size_t allowance;

	if (inherited <= ALLOWANCE_LEAST || proc_read_sizes(0, &sizes))
		return;
	allowance = size_max(
		(sizes.resident + relaxed_load(&counters.values[COUNTER_COLD_FILE_BYTES])) /
			ALLOWANCE_SHARE,
		ALLOWANCE_LEAST);
	if (inherited > allowance)
		loan.allowance = allowance;
}

void loan_forgive(struct cold_range *range)
{
	for_each_cluster_of(cluster, range)
		cluster_set_borrowed(cluster, 0);
}

void loan_close(void)
{
	if (!loan.allowance)
		return;
	for_each_cold_range(range) {
		loan_forgive(range);
		for_each_cluster_of(cluster, range)
			memset(cluster->lendings, 0, sizeof(cluster->lendings));
	}
	loan = (typeof(loan)){ 0 };
}

void loan_reset_in_child(void)
{
	loan = (typeof(loan)){ 0 };
	cold_borrowed_size = 0;
}

void loan_lend(struct cluster *cluster, pageset pages)
{
	if (!loan.allowance)
		return;
	for (unsigned int index = 0; index < CLUSTER_PAGES; index++) {
		const pageset page = (pageset)(1U << index);

		if (!(pages & page) || cluster->lendings[index] > LENDINGS_MAX)
			continue;
		if (cluster->lendings[index]++ < LENDINGS_MAX)
			cluster_set_borrowed(cluster, cluster->borrowed | page);
		else
			loan.kept += geometry_page();
	}
	if (cold_borrowed_size > loan.allowance)
		loan.tight_until = clock_now() + TIGHT_TIME;
}

bool loan_is_tight(void)
{
	return loan.allowance && clock_now() < loan.tight_until;
}

bool loan_is_overdrawn(void)
{
	if (loan.kept > loan.allowance)
		loan_close();
	return cold_borrowed_size > loan.allowance;
}

void loan_check(void)
{
	size_t borrowed = 0;

	for_each_cold_range(range) {
		for_each_cluster_of(cluster, range)
			borrowed += pageset_size(cluster->borrowed);
	}
	REQUIRE(borrowed == cold_borrowed_size && (loan.allowance || !borrowed));
}
