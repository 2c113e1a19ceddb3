/* SPDX-License-Identifier: MIT */
/*
 * A worker is a thread with a Lisp of its own. A message is copied into the shared heap once, and from
 * then on passes by reference. Lists and strings cannot be changed, so they need no locks.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lisp.h"

#define MAILBOXES 16
#define NESTING_MAX 100

struct message {
	struct fallow_ref ref;
	struct message *next;
};

/* The first is the main thread's. */
static struct mailbox {
	struct message *first, *last;
	pthread_t thread;
	struct options options;
	char *source;
} mailboxes[MAILBOXES];

static size_t mailbox_count = 1;

/* Its holder reaches no safepoint, so only waiting for a message is a blocking call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;

static void *allocate_shared(enum kind kind, size_t length)
{
	void *object = fallow_allocate_in(lisp->shared, classes[kind], length, FALLOW_SPACE_OLD, 0);

	if (!object)
		fail_for_memory();
	return object;
}

static bool needs_copying(value v)
{
	return is_object(v) && fallow_heap_of((void *)v) != shared_heap;
}

/* A local heap's handles may hold shared objects too. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static value share(value v, size_t depth)
{
	const struct fallow_scope scope = fallow_scope_open(lisp->thread);
	const struct fallow_ref original = hold(v), head = hold(v), tail = hold(NIL);

	if (needs_copying(v) && ((!is(v, PAIR) && !is(v, STRING)) || depth > NESTING_MAX))
		fail("only numbers, strings and shallow lists of them can be sent");
	if (needs_copying(v) && is(v, STRING)) {
		struct string *copy = allocate_shared(STRING, AS(string, v)->array.length);

		memcpy(copy->bytes, text_of(held(original)), copy->array.length);
		fallow_ref_set(lisp->thread, head, (value)copy);
	}
	while (needs_copying(held(original)) && is(held(original), PAIR)) {
		const value pair = (value)allocate_shared(PAIR, 0);

		if (held(tail))
			STORE(AS(pair, held(tail)), cdr, pair);
		else
			fallow_ref_set(lisp->thread, head, pair);
		fallow_ref_set(lisp->thread, tail, pair);
		v = share(AS(pair, held(original))->car, depth + 1);
		STORE(AS(pair, held(tail)), car, v);
		fallow_ref_set(lisp->thread, original, AS(pair, held(original))->cdr);
	}
	if (held(tail)) {
		v = share(held(original), depth + 1);
		STORE(AS(pair, held(tail)), cdr, v);
	}
	v = held(head);
	fallow_scope_close(lisp->thread, scope);
	return v;
}

/* (send mailbox value) gives the value as it was sent. */
BUILTIN(send)
{
	const size_t index = (size_t)expect_integer(arguments[0]);
	const value shared = share(arguments[1], 0);
	struct message *message;

	if (index >= MAILBOXES)
		fail("there is no such mailbox");
	message = calloc(1, sizeof(*message));
	if (!message ||
	    !(message->ref = fallow_ref_add(lisp->shared, FALLOW_REF_GLOBAL, shared)).word) {
		free(message);
		fail_for_memory();
	}
	pthread_mutex_lock(&lock);
	*(mailboxes[index].first ? &mailboxes[index].last->next : &mailboxes[index].first) =
		message;
	mailboxes[index].last = message;
	pthread_cond_broadcast(&posted);
	pthread_mutex_unlock(&lock);
	return shared;
}

BUILTIN(receive)
{
	struct mailbox *mailbox = &mailboxes[lisp->mailbox];
	struct message *message;
	value v;

	fallow_blocking_begin(lisp->thread);
	pthread_mutex_lock(&lock);
	while (!(message = mailbox->first))
		pthread_cond_wait(&posted, &lock);
	mailbox->first = message->next;
	pthread_mutex_unlock(&lock);
	fallow_blocking_end(lisp->thread);
	v = fallow_decode(lisp->shared, message->ref);
	fallow_ref_delete(lisp->shared, message->ref);
	free(message);
	return v;
}

static void evaluate_source(void *mailbox)
{
	lisp_evaluate(((struct mailbox *)mailbox)->source);
}

static void *worker_main(void *data)
{
	struct mailbox *mailbox = data;

	/* Others may be waiting for its messages. */
	if (!lisp_run(mailbox->options, (size_t)(mailbox - mailboxes), evaluate_source, mailbox))
		exit(EXIT_FAILURE);
	return NULL;
}

/* (spawn form) gives the new worker's mailbox. */
BUILTIN(spawn)
{
	struct mailbox *mailbox = &mailboxes[mailbox_count];
	size_t size;
	FILE *text;

	if (lisp->mailbox || mailbox_count == MAILBOXES)
		fail("only the main thread can spawn, and only %d workers", MAILBOXES - 1);
	text = open_memstream(&mailbox->source, &size);
	if (text)
		print(text, arguments[0], true);
	if (!text || fclose(text))
		fail_for_memory();
	mailbox->options = lisp->options;
	if (pthread_create(&mailbox->thread, NULL, worker_main, mailbox))
		fail("cannot start a thread");
	return integer((intptr_t)mailbox_count++);
}

struct interruption {
	size_t mailbox;
	bool has_arrived;
};

/* The target is at a safepoint or in a blocking call, so its Lisp needs no lock. */
static void interrupt_if_meant(struct fallow_thread *target, void *data)
{
	struct interruption *interruption = data;
	struct lisp *other = *fallow_thread_data(target);

	if (other && other->mailbox == interruption->mailbox)
		other->is_interrupted = interruption->has_arrived = true;
}

/* (interrupt mailbox) makes that worker's next call raise an error, and gives whether it was running. */
BUILTIN(interrupt)
{
	struct interruption interruption = { (size_t)expect_integer(arguments[0]), false };

	fallow_handshake(shared_heap, NULL, interrupt_if_meant, &interruption);
	return truth(interruption.has_arrived);
}

void workers_join_all(void)
{
	fallow_blocking_begin(lisp->thread);
	for (size_t i = 1; i < mailbox_count; i++) {
		pthread_join(mailboxes[i].thread, NULL);
		free(mailboxes[i].source);
	}
	fallow_blocking_end(lisp->thread);
}

const struct builtin worker_builtins[] = {
	{ "spawn", 1, builtin_spawn },
	{ "send", 2, builtin_send },
	{ "receive", 0, builtin_receive },
	{ "interrupt", 1, builtin_interrupt },
	{ 0 },
};
