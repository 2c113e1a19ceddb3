/* SPDX-License-Identifier: MIT */
/* Keeps the loan's account. */
#include "cold/loan.h"

#include "base/counters.h"
#include "base/kernel/proc.h"

/* The allowance is so much of the child's size at its start. That leaves room for what both processes write. */
#define ALLOWANCE_EIGHTHS 5
#define ALLOWANCE_LEAST (8 * MIB)

/* So many times the inherited pages may come back. A walk of a hash table meets a page once for each value on it. */
#define TURNS 8

static struct {
	size_t allowance; /* 0 if there is no loan */
	size_t credit;
	bool is_tight;
} loan;

void loan_open(void)
{
	const size_t inherited = relaxed_load(&counters.values[COUNTER_COLD_BYTES]);
	struct proc_sizes sizes;
	size_t allowance;

	if (inherited <= ALLOWANCE_LEAST || proc_read_sizes(0, &sizes))
		return;
	allowance = size_max(sizes.resident / 8 * ALLOWANCE_EIGHTHS, ALLOWANCE_LEAST);
	if (inherited > allowance)
		loan = (typeof(loan)){ allowance, .credit = TURNS * inherited };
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
	for_each_cold_range(range)
		loan_forgive(range);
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
	cluster_set_borrowed(cluster, cluster->borrowed | pages);
	loan.credit = size_excess(loan.credit, pageset_size(pages));
	loan.is_tight |= cold_borrowed_size > loan.allowance;
}

bool loan_is_tight(void)
{
	return loan.is_tight;
}

bool loan_is_overdrawn(void)
{
	if (!loan.credit)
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
