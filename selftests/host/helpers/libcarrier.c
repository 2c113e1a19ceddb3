// SPDX-License-Identifier: MIT
/* A plug-in that has its own copy of Fallow, from libfallow.a. */
#include <string.h>

#include <fallow/malloc.h>

#define BLOCKS 20000
#define BLOCK_SIZE 1000

char *carrier_work(int keeps_one);

/* It is freed by a destructor, which must find Fallow still working. */
static char *last;

/* Uses enough memory to have threads. Returns a block that holds a word, if it @keeps_one. */
char *carrier_work(int keeps_one)
{
	static char *blocks[BLOCKS];

	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i] = memset(fallow_malloc(BLOCK_SIZE), 1, BLOCK_SIZE);
	for (size_t i = 1; i < BLOCKS; i++)
		fallow_free(blocks[i]);
	last = blocks[0];
	return keeps_one ? memcpy(fallow_malloc(sizeof("kept")), "kept", sizeof("kept")) : NULL;
}

__attribute__((destructor(101))) static void finish(void)
{
	fallow_free(last);
}
