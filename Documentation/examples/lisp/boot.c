/* SPDX-License-Identifier: MIT */
/* Makes a Lisp, from source or from a snapshot, and saves one. */
#include "lisp.h"

#define SYMBOL_BUCKETS 509
#define FRAMES_MAX 5000
#define BUILTINS_MAX 64

_Thread_local struct lisp *lisp;
struct fallow_heap *shared_heap;

static const struct builtin *const builtins[] = { basic_builtins,     vector_builtins,
						  table_builtins,     error_builtins,
						  coroutine_builtins, worker_builtins };

static struct primitive primitives[BUILTINS_MAX];
static struct fallow_snapshot_native natives[BUILTINS_MAX];
static size_t primitive_count;

static const char prelude[] =
	"(define (not x) (= x ()))"
	"(define (remainder a b) (- a (* b (quotient a b))))"
	"(define (fold f so-far l) (if l (fold f (f (car l) so-far) (cdr l)) so-far))"
	"(define (reverse l) (fold cons () l))"
	"(define (length l) (fold (lambda (x n) (+ n 1)) 0 l))"
	"(define (map f l) (reverse (fold (lambda (x done) (cons (f x) done)) () l)))"
	"(define (for from to f) (if (< from to) (begin (f from) (for (+ from 1) to f))))"
	"(define (range n) (let ((l ())) (for 0 n (lambda (i) (set! l (cons i l)))) (reverse l)))";

/* It may run on any thread, so it is given its Lisp. */
static void visit_frames(struct fallow_visitor *visitor, void *data)
{
	for (struct stack *stack = &((struct lisp *)data)->main_stack; stack; stack = stack->next) {
		for (struct frame *frame = stack->frame; frame; frame = frame->caller) {
			fallow_visit(visitor, &frame->function);
			fallow_visit(visitor, &frame->environment);
			fallow_visit_running(visitor, frame->machine_code);
			for (value *operand = frame->operands; operand < frame->top; operand++)
				fallow_visit(visitor, operand);
		}
	}
}

static void run_out(struct fallow_thread *thread, size_t size, enum fallow_space space, void *data)
{
	(void)thread, (void)size, (void)space, (void)data;
	fail_for_memory();
}

void primitives_create(void)
{
	for (size_t i = 0; i < COUNT(builtins); i++) {
		for (const struct builtin *builtin = builtins[i];
		     builtin->name && primitive_count < BUILTINS_MAX; builtin++) {
			struct primitive *primitive = &primitives[primitive_count];

			*primitive = (struct primitive){ { classes[PRIMITIVE]->header }, builtin };
			natives[primitive_count++] =
				(struct fallow_snapshot_native){ builtin->name,
								 (uintptr_t)primitive };
		}
	}
}

static struct fallow_snapshot_options snapshot_options(void)
{
	return (struct fallow_snapshot_options){ .size = sizeof(struct fallow_snapshot_options),
						 .natives = natives,
						 .native_count = primitive_count,
						 .classes = classes,
						 .class_count = KINDS,
						 .address = FALLOW_SNAPSHOT_ADDRESS };
}

void lisp_save(const char *path)
{
	const struct fallow_snapshot_options options = snapshot_options();
	const struct fallow_snapshot_root root = { "symbols", hold(lisp->roots[ROOT_SYMBOLS]) };
	struct fallow_error error;

	jit_discard_all();
	if (fallow_snapshot_save(lisp->thread, path, &root, 1, &options, &error))
		fail("%s", error.message);
}

static void boot_from_snapshot(void)
{
	const struct fallow_snapshot_options options = snapshot_options();
	struct fallow_error error = { 0, "the snapshot has no symbols" };
	const struct fallow_snapshot *snapshot =
		fallow_snapshot_open(lisp->thread, lisp->options.image, &options, &error);

	if (!snapshot || fallow_snapshot_find(snapshot, "symbols", &lisp->roots[ROOT_SYMBOLS]))
		fail("%s", error.message);
}

static void boot_from_source(void)
{
	lisp->roots[ROOT_SYMBOLS] = (value)allocate(ROW, SYMBOL_BUCKETS);
	for (size_t i = 0; i < primitive_count; i++) {
		struct symbol *symbol = AS(symbol, intern(primitives[i].builtin->name));

		STORE(symbol, global, (value)&primitives[i]);
	}
	lisp_evaluate(prelude);
}

static void boot(void *data UNUSED)
{
	*fallow_thread_data(lisp->thread) = lisp;
	errors_prepare();
	if (lisp->options.image)
		boot_from_snapshot();
	else
		boot_from_source();
}

void lisp_evaluate(const char *source)
{
	struct reader reader = { source, 1 };

	for (value form; read_form(&reader, &form);)
		apply_to(compile(form), NULL);
}

bool lisp_run(struct options options, size_t mailbox, void (*body)(void *data), void *data)
{
	struct lisp own = { .options = options, .main_stack.room = FRAMES_MAX, .mailbox = mailbox };
	const struct fallow_heap_options heap = { .size = sizeof(heap),
						  .limit = options.limit,
						  .tag_mask = TAG_MASK,
						  .cleared = CLEARED,
						  .refers_outside = true,
						  .data = &own,
						  .visit_roots = visit_frames,
						  .out_of_memory = run_out,
						  .shared_heap = shared_heap };
	struct fallow_error error = { 0, "out of memory" };
	bool succeeded = false;

	lisp = &own;
	own.stack = &own.main_stack;
	if (!(own.shared = fallow_attach(shared_heap, &error)) ||
	    !(own.heap = fallow_heap_create(&heap, &error)) ||
	    !(own.thread = fallow_attach(own.heap, &error)) ||
	    fallow_add_roots(own.thread, own.roots, ROOTS))
		fprintf(stderr, "error: %s\n", error.message);
	else if (!(succeeded = attempt(boot, NULL) && attempt(body, data)))
		print_error(stderr, own.roots[ROOT_THROWN]);
	coroutines_free_all();
	fallow_detach(own.thread);
	fallow_heap_destroy(own.heap);
	fallow_detach(own.shared);
	lisp = NULL;
	return succeeded;
}
