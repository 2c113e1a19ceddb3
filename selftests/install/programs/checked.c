/* SPDX-License-Identifier: MIT */
/* A correct program, and the mistakes that a checker should find in it: checked [MISTAKE]. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <fallow/fallow.h>

#define THREADS 3

struct cell {
	struct fallow_object object;
	fallow_value next;
	long *number; /* from malloc, and this is the only pointer to it */
};

static struct fallow_heap *heap;
static struct fallow_class *cell_class, *bytes_class;
static fallow_value kept[THREADS];
static const char *mistake = "";

static bool is(const char *name)
{
	return strcmp(mistake, name) == 0;
}

static void touch(const void *address)
{
	static _Thread_local volatile char sink;

	sink = (char)(sink + *(const volatile char *)address);
}

static void use_blocks(void)
{
	char *volatile block = fallow_calloc(1, 10);

	if (is("block-overflow"))
		touch(block + 10);
	if (!is("block-leak"))
		fallow_free(block);
	if (is("freed-block"))
		touch(block);
	block = NULL;
}

static void litter(struct fallow_thread *thread)
{
	for (size_t i = 0; i < 3000; i++)
		memset((struct fallow_array *)fallow_allocate_array(thread, bytes_class, i % 300) +
			       1,
		       1, i % 300);
}

/* Its address is taken, so AddressSanitizer puts it on a fake stack. */
static __attribute__((noinline)) void allocate_into(struct fallow_thread *thread,
						    struct cell **local)
{
	*local = fallow_allocate(thread, cell_class);
	(*local)->number = calloc(1, sizeof(long));
}

static __attribute__((noinline)) void keep_on_the_stack(struct fallow_thread *thread, size_t index)
{
	struct cell *locals[8];

	for (size_t i = 0; i < 8; i++)
		allocate_into(thread, &locals[i]);
	for (int kind = FALLOW_COLLECT_YOUNG; kind <= FALLOW_COLLECT_FULL; kind++) {
		litter(thread);
		fallow_collect(thread, (enum fallow_collection)kind);
	}
	for (size_t i = 0; i < 8; i++) {
		++*locals[i]->number;
		fallow_store(thread, locals[i], &locals[i]->next, kept[index]);
		kept[index] = (fallow_value)locals[i];
	}
}

static void count(struct fallow_thread *target, void *unused)
{
	(void)unused;
	*fallow_thread_data(target) = (char *)*fallow_thread_data(target) + 1;
}

static void *work(void *index)
{
	struct fallow_thread *thread = fallow_attach(heap, NULL);

	for (size_t round = 0; round < 4; round++) {
		use_blocks();
		keep_on_the_stack(thread, (size_t)index);
		fallow_handshake(heap, NULL, count, NULL);
	}
	fallow_detach(thread);
	return NULL;
}

static void misuse_objects(void)
{
	struct fallow_heap *own = fallow_heap_create(NULL, NULL);
	struct fallow_thread *thread = fallow_attach(own, NULL);
	struct fallow_array *array = fallow_allocate_array(thread, bytes_class, 13);
	const char *bytes = (char *)(array + 1);

	fallow_allocate(thread, cell_class);
	touch(bytes + (is("object-overflow") ? 13 : 12));
	fallow_shrink(thread, array, 3);
	touch(bytes + (is("shrunk-object") ? 3 : 2));
	fallow_collect(thread, FALLOW_COLLECT_YOUNG);
	litter(thread);
	if (is("dead-object"))
		touch(bytes);
	fallow_detach(thread);
	fallow_heap_destroy(own);
}

int main(int argc, char **argv)
{
	const struct fallow_heap_options options = { .size = sizeof(options),
						     .is_shared = true,
						     .scan_stacks = true };
	struct fallow_class_options cell = { .size = sizeof(cell),
					     .fixed_size = sizeof(struct cell),
					     .fixed.strong = FALLOW_SLOT(struct cell, next) };
	struct fallow_class_options bytes = { .size = sizeof(bytes),
					      .fixed_size = sizeof(struct fallow_array),
					      .element_size = 1 };
	struct fallow_thread *thread;
	pthread_t threads[THREADS];

	mistake = argc > 1 ? argv[1] : "";
	cell_class = fallow_class_create(&cell, NULL);
	bytes_class = fallow_class_create(&bytes, NULL);
	misuse_objects();
	heap = fallow_heap_create(&options, NULL);
	thread = fallow_attach(heap, NULL);
	fallow_add_roots(thread, kept, THREADS);
	fallow_detach(thread);
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, (void *)i);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
