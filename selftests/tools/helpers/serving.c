/* SPDX-License-Identifier: MIT */
/* A process that does what each line of its input names, and answers with its id. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/harness/forbid.h"

#define MIB ((size_t)1 << 20)
#define SITE __attribute__((noinline))
#define SIZE 1000
#define COUNT (64 * MIB / SIZE)

static void *early[COUNT], *late[COUNT];
static void *volatile sink;

static void *checked(void *block)
{
	if (!block)
		abort();
	sink = block;
	return block;
}

static SITE void leak_early(void)
{
	for (size_t i = 0; i < COUNT; i++)
		early[i] = memset(checked(malloc(SIZE)), (char)i, SIZE);
}

static SITE void leak_late(void)
{
	for (size_t i = 0; i < COUNT; i++)
		late[i] = checked(malloc(SIZE));
}

static SITE void free_early(void)
{
	for (size_t i = 0; i < COUNT; i++) {
		char *block =
			i % 64 ? early[i] : checked(realloc(early[i], i % 128 ? MIB : 2 * SIZE));

		if (block[SIZE - 1] != (char)i)
			abort();
		free(block);
	}
}

/* A block that has just been freed comes straight back, unless a sample takes its turn. */
static bool is_sampling(void)
{
	size_t changes = 0;

	free(checked(malloc(4 * MIB)));
	for (size_t i = 0; i < COUNT; i++) {
		const void *previous = sink;

		free(checked(malloc(SIZE)));
		changes += sink != previous;
	}
	return changes > 32;
}

static void await_sampling(void)
{
	while (!is_sampling())
		usleep(1000);
}

static void await_no_sampling(void)
{
	while (is_sampling())
		usleep(1000);
}

static void *churn(void *unused)
{
	for (size_t i = 0;; i++) {
		void *volatile block = realloc(malloc(i % 5000 + 1), i % 400000 + 1);

		free(block);
	}
	return unused;
}

static void *fork_for_ever(void *unused)
{
	for (int status;; usleep(1000)) {
		const pid_t child = fork();

		if (!child)
			_exit(!checked(malloc(8 * MIB)));
		if (waitpid(child, &status, 0) != child || status)
			abort();
	}
	return unused;
}

static void start_threads(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, churn, NULL);
	pthread_create(&thread, NULL, fork_for_ever, NULL);
}

static void churn_here(void)
{
	printf("%d\n", (int)getpid());
	fflush(stdout);
	churn(NULL);
}

/* The child carries on, and the parent waits for it. */
static void fork_a_worker(void)
{
	const pid_t child = fork();

	if (child)
		exit(waitpid(child, NULL, 0) != child);
}

/* This one's child is over in a moment. */
static void fork_a_victim(void)
{
	const pid_t child = fork();

	if (!child) {
		leak_late();
		raise(SIGKILL);
	}
	waitpid(child, NULL, 0);
}

static volatile sig_atomic_t handlers_child = -1;

static void fork_in_handler(int number)
{
	(void)number;
	handlers_child = fork();
}

/* Each child returns into malloc or free, and then leaves without a profile. */
static void fork_amid_samples(void)
{
	signal(SIGALRM, fork_in_handler);
	for (int i = 0, status; i < 1000; i++) {
		handlers_child = -1;
		ualarm(100, 0);
		while (handlers_child < 0)
			free(checked(malloc(20 * SIZE)));
		if (!handlers_child)
			syscall(SYS_exit_group, 0);
		if (waitpid(handlers_child, &status, 0) < 0 || status)
			abort();
	}
}

static void expect_default_actions(void)
{
	struct sigaction action;

	if (sigaction(SIGTERM, NULL, &action) || action.sa_handler != SIG_DFL ||
	    signal(SIGTERM, SIG_IGN) != SIG_DFL || signal(SIGTERM, SIG_DFL) != SIG_IGN)
		abort();
}

static void raise_again(int number)
{
	raise(number);
}

static void handle_once(void)
{
	sigaction(SIGTERM,
		  &(struct sigaction){ .sa_handler = raise_again, .sa_flags = (int)SA_RESETHAND },
		  NULL);
}

static void load_for_ever(void)
{
	printf("%d\n", (int)getpid());
	fflush(stdout);
	for (;; usleep(50)) {
		void *library = dlopen("libm.so.6", RTLD_NOW);

		if (library)
			dlclose(library);
	}
}

static void forbid_signalling(void)
{
	forbid(SYS_tgkill, SECCOMP_RET_KILL_PROCESS);
}

static void start_again(void)
{
	execl("/proc/self/exe", "serving", NULL);
}

/* As a service manager does. */
static void start_again_without_mincore(void)
{
	forbid(SYS_mincore, SECCOMP_RET_KILL_PROCESS);
	start_again();
}

static void reuse_descriptors(void)
{
	const int file = open("data", O_WRONLY | O_CREAT, 0600);

	for (int fd = file + 1; fd < 300; fd++)
		dup2(file, fd);
}

static void *generate(const char *name, const char *bytes, size_t size)
{
	void *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];
	FILE *map;

	mprotect(memcpy(code, bytes, size), size, PROT_READ | PROT_EXEC);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", (int)getpid());
	map = checked(fopen(path, "a"));
	fprintf(map, "%p %zx an older name\n%p %zx %s\n", code, size, code, size, name);
	fclose(map);
	return code;
}

typedef void generated_call(void (*function)(void));

static generated_call *framed, *bare;

/* x86-64 code that calls its argument: with a frame pointer, and as CPython's trampolines do. */
static void compile(void)
{
	framed = (generated_call *)generate("JS:*framed app.js:1",
					    "\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
	bare = (generated_call *)generate("py::bare:app.py",
					  "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3", 11);
}

static SITE void call_framed(void)
{
	framed(leak_early);
	sink = NULL;
}

static SITE void call_generated(void)
{
	bare(call_framed);
	sink = NULL;
}

void rust_function(void) __asm__("_RNvMNtCs1234_4shop4cartNtB2_4Cart3add");

SITE void rust_function(void)
{
	checked(malloc(16 * MIB));
}

int main(void)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} steps[] = {
		{ "early\n", leak_early },
		{ "late\n", leak_late },
		{ "free\n", free_early },
		{ "on\n", await_sampling },
		{ "off\n", await_no_sampling },
		{ "threads\n", start_threads },
		{ "churn\n", churn_here },
		{ "fork\n", fork_a_worker },
		{ "victim\n", fork_a_victim },
		{ "handlers\n", fork_amid_samples },
		{ "defaults\n", expect_default_actions },
		{ "once\n", handle_once },
		{ "compile\n", compile },
		{ "generated\n", call_generated },
		{ "rust\n", rust_function },
		{ "load\n", load_for_ever },
		{ "filter\n", forbid_signalling },
		{ "exec\n", start_again },
		{ "managed\n", start_again_without_mincore },
		{ "reuse\n", reuse_descriptors },
	};

	for (char line[32];
	     printf("%d\n", (int)getpid()), !fflush(stdout) && fgets(line, sizeof(line), stdin);) {
		for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++) {
			if (strcmp(line, steps[i].name) == 0)
				steps[i].play();
		}
	}
	return 0;
}
