/* SPDX-License-Identifier: MIT */
/* Searches, prints and parses sets of nodes. */
#include "numa/nodes.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text/parse.h"

#define SPACES " \t\r\n"
#define LIST_MAX 96

int nodes_next(const struct nodes *nodes, int node)
{
	for (node++; node < NODES_MAX; node = (node | (NODES_WORD_BITS - 1)) + 1) {
		unsigned long word = nodes->words[node / NODES_WORD_BITS] >> node % NODES_WORD_BITS;

		if (word)
			return node + __builtin_ctzl(word);
	}
	return NODE_NONE;
}

unsigned int nodes_count(const struct nodes *nodes)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(nodes->words); i++)
		count += (unsigned int)bits_count(nodes->words[i]);
	return count;
}

static const char *nodes_format(const struct nodes *nodes, char text[LIST_MAX])
{
	size_t length = 0;

	text[0] = '\0';
	nodes_for_each(node, nodes) {
		bool continues = nodes_has(nodes, node - 1);

		if (length >= LIST_MAX || (continues && nodes_has(nodes, node + 1)))
			continue;
		length += (size_t)snprintf(text + length, LIST_MAX - length, "%s%d",
					   continues ? "-" :
					   length    ? "," :
						       "",
					   node);
	}
	return text;
}

/* Skips spaces, and @mark if it comes next. */
static bool nodes_take(const char **text, char mark)
{
	*text += strspn(*text, SPACES);
	if (**text != mark)
		return false;
	++*text;
	return true;
}

static bool nodes_take_number(const char **text, int *number)
{
	size_t digits;

	*text += strspn(*text, SPACES);
	digits = strspn(*text, "0123456789");
	if (!digits || digits > 6)
		return false;
	for (*number = 0; digits--; ++*text)
		*number = *number * 10 + (**text - '0');
	return true;
}

int nodes_nth(const struct nodes *nodes, int index)
{
	nodes_for_each(node, nodes) {
		if (!index--)
			return node;
	}
	return NODE_NONE;
}

static int nodes_choose(const struct nodes *valid, bool relative, int *number,
			struct fallow_error *error)
{
	const int node = relative ? nodes_nth(valid, *number) : *number;
	char list[LIST_MAX];

	if (valid && !nodes_has(valid, node))
		return error_set(
			error, -EINVAL,
			"there is no node %s%d with memory for this process; the valid nodes are %s",
			relative ? "+" : "", *number, nodes_format(valid, list));
	*number = node;
	return 0;
}

/* A range may span numbers that are not valid nodes, but its ends must be valid. */
static int nodes_parse_ranges(const char *text, const struct nodes *valid, struct nodes *nodes,
			      struct fallow_error *error)
{
	const bool relative = valid && nodes_take(&text, '+');

	do {
		int first, last;

		if (!nodes_take_number(&text, &first))
			return -EILSEQ;
		last = first;
		if (nodes_take(&text, '-') && (!nodes_take_number(&text, &last) || last < first))
			return -EILSEQ;
		if (nodes_choose(valid, relative, &first, error) ||
		    nodes_choose(valid, relative, &last, error))
			return -EINVAL;
		for (int node = first; node <= last && node < NODES_MAX; node++) {
			if (!valid || nodes_has(valid, node))
				nodes_add(nodes, node);
		}
	} while (nodes_take(&text, ','));
	return *text ? -EILSEQ : 0;
}

int nodes_parse(const char *text, const struct nodes *valid, struct nodes *nodes,
		struct fallow_error *error)
{
	const char *rest = text;
	const bool inverted = valid && nodes_take(&rest, '!');
	char list[LIST_MAX];
	int result = 0;

	*nodes = (struct nodes){ 0 };
	if (valid && parse_is_one_of(rest, "all"))
		*nodes = *valid;
	else
		result = nodes_parse_ranges(rest, valid, nodes, error);
	if (result == -EILSEQ)
		return error_set(error, -EINVAL,
				 "'%.60s' is not a list of nodes such as 0-2,5 or all", text);
	if (result || !inverted)
		return result;
	for (size_t i = 0; i < ARRAY_SIZE(nodes->words); i++)
		nodes->words[i] = valid->words[i] & ~nodes->words[i];
	if (!nodes_count(nodes))
		return error_set(error, -EINVAL, "'%.60s' leaves no node; the valid nodes are %s",
				 text, nodes_format(valid, list));
	return 0;
}
