/* SPDX-License-Identifier: MIT */
/* The server workload: a table of accounts, which the threads of a shared heap use at once. */
#ifndef BENCH_SHARED_ACCOUNTS_H
#define BENCH_SHARED_ACCOUNTS_H

#include <stddef.h>
#include <stdint.h>

/* With its slot in the table. */
#define ACCOUNT_BYTES 272

/* There must be enough of them to make the table a huge object. */
void accounts_create(size_t count);

void accounts_serve(uint64_t *random, uint64_t stamp);
void accounts_replace(size_t key, uint64_t stamp);
void accounts_check_all(void);

#endif
