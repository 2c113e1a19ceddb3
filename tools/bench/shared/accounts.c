// SPDX-License-Identifier: MIT
/* A request builds and walks a list of small objects, checks one account, and one time in ten replaces it. */
#include "tools/bench/shared/accounts.h"

#include <inttypes.h>

#include "tools/bench/heap/collector/collector.h"

#define LIST_LENGTH 200
#define REPLACE_ONE_IN 10
#define NAME_WORDS 5
#define DETAIL_WORDS 6
#define HISTORY_LENGTH 3

/* It is huge, so it never moves. */
static struct array *table;

static struct array *accounts_new_words(size_t length, uint64_t stamp)
{
	struct array *words = collector_new_array(OBJECT_WORDS, length);

	for (size_t i = 0; i < length; i++)
		words->elements[i] = stamp + i;
	return words;
}

/* Its nodes are stamped from @stamp + @length - 1 down to @stamp. */
static struct node *accounts_new_list(size_t length, uint64_t stamp)
{
	struct collector_root list = collector_push(NULL);

	for (size_t i = 0; i < length; i++) {
		struct node *node = collector_new(OBJECT_NODE);

		node->left = (uintptr_t)collector_get(list);
		node->stamp = stamp + i;
		collector_set(&list, node);
	}
	return collector_pop(list);
}

static void accounts_check_list(const struct node *node, size_t length, uint64_t stamp)
{
	uint64_t sum = 0;

	for (; node; node = (struct node *)node->left)
		sum += node->stamp;
	if (sum != length * stamp + length * (length - 1) / 2)
		workload_fail("list %" PRIu64 " has lost a node", stamp);
}

/* Six objects: an entry, with a name on its left, a history on its right, and details. */
void accounts_replace(size_t key, uint64_t stamp)
{
	const struct collector_root name = collector_push(accounts_new_words(NAME_WORDS, stamp));
	const struct collector_root history =
		collector_push(accounts_new_list(HISTORY_LENGTH, stamp));
	const struct collector_root details =
		collector_push(accounts_new_words(DETAIL_WORDS, stamp));
	struct entry *account = collector_new(OBJECT_ENTRY);

	account->payload = (uintptr_t)collector_pop(details);
	account->right = (uintptr_t)collector_pop(history);
	account->left = (uintptr_t)collector_pop(name);
	account->key = key;
	account->stamp = stamp;
	collector_store(table, &table->elements[key], account);
}

static void accounts_check(size_t key)
{
	const struct entry *account =
		(struct entry *)__atomic_load_n(&table->elements[key], __ATOMIC_ACQUIRE);
	const struct array *name = (struct array *)account->left,
			   *details = (struct array *)account->payload;

	if (account->key != key ||
	    name->elements[NAME_WORDS - 1] != account->stamp + NAME_WORDS - 1 ||
	    details->elements[DETAIL_WORDS - 1] != account->stamp + DETAIL_WORDS - 1)
		workload_fail("account %zu has another's contents", key);
	accounts_check_list((struct node *)account->right, HISTORY_LENGTH, account->stamp);
}

void accounts_create(size_t count)
{
	table = collector_get(collector_push(collector_new_array(OBJECT_REFERENCES, count)));
	for (size_t key = 0; key < count; key++)
		accounts_replace(key, key);
}

void accounts_serve(uint64_t *random, uint64_t stamp)
{
	const size_t key = workload_random_below(random, (uint32_t)table->length);

	accounts_check_list(accounts_new_list(LIST_LENGTH, stamp), LIST_LENGTH, stamp);
	accounts_check(key);
	if (!workload_random_below(random, REPLACE_ONE_IN))
		accounts_replace(key, stamp);
	collector_poll();
}

void accounts_check_all(void)
{
	for (size_t key = 0; key < table->length; key++)
		accounts_check(key);
}
