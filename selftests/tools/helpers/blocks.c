/* SPDX-License-Identifier: MIT */
/* Allocates in known amounts from functions of known names: blocks SCENE. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SITE __attribute__((noinline))

static void *volatile sink;
static atomic_bool finished;

static void *checked(void *block)
{
	if (!block)
		abort();
	sink = block;
	return block;
}

static SITE void leak_records(void)
{
	for (size_t i = 0; i < 256 * MIB / 1000; i++)
		memset(checked(malloc(1000)), 1, 1000);
}

/* Its class is an eighth larger. */
static SITE void leak_awkward(void)
{
	for (size_t i = 0; i < 64 * MIB / 4100; i++)
		checked(malloc(4100));
}

static inline __attribute__((always_inline)) void leak_inlined(void)
{
	checked(calloc(1, 24));
}

static SITE void leak_tiny(void)
{
	for (size_t i = 0; i < 64 * MIB / 24; i++)
		leak_inlined();
}

static SITE void leak_middling(void)
{
	for (size_t i = 0; i < 64 * MIB / 40960; i++) {
		if ((size_t)checked(aligned_alloc(8192, 40960)) % 8192)
			abort();
	}
}

static SITE void leak_grown(void)
{
	char *block = NULL;

	for (size_t size = 1; size <= 64 * MIB; size *= 2) {
		block = checked(realloc(block, size));
		if (size > 1 && block[size / 2 - 1] != 'x')
			abort();
		block[size - 1] = 'x';
	}
}

static SITE void leak_trimmed(void)
{
	for (size_t i = 0; i < 64 * MIB / 100; i++) {
		if (malloc_usable_size(checked(realloc(checked(malloc(100)), 98))) != 112)
			abort();
	}
}

static SITE void leak_doubled(void)
{
	for (size_t i = 0; i < 64 * MIB / 4096; i++)
		checked(realloc(checked(malloc(2048)), 4096));
}

/* Its last step is one that is given headroom. */
static SITE void leak_nudged(void)
{
	checked(realloc(checked(realloc(checked(malloc(62 * MIB)), 63 * MIB)), 64 * MIB));
}

/* It never empties its thread's cache, and takes turns with a block that is kept. */
static SITE void churn(void)
{
	free(checked(malloc(512)));
}

static SITE void keep_between(void)
{
	checked(malloc(512));
}

static SITE void hold_briefly(void)
{
	free(checked(malloc(1024 * MIB)));
}

static void scene_leak(void)
{
	leak_records();
	for (size_t i = 0; i < 1024 * MIB / 512; i++)
		churn();
}

static void scene_shapes(void)
{
	leak_awkward();
	hold_briefly();
	leak_tiny();
	leak_middling();
	leak_grown();
	leak_trimmed();
	leak_doubled();
	leak_nudged();
	for (size_t i = 0; i < 64 * MIB / 512; i++) {
		churn();
		keep_between();
	}
}

static void await_child(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child || status)
		abort();
}

static void scene_workers(void)
{
	for (int worker = 0; worker < 2; worker++) {
		const pid_t child = fork();

		if (child) {
			await_child(child);
			printf("%d\n", (int)child);
			fflush(stdout);
			continue;
		}
		leak_awkward();
		(worker ? _exit : exit)(0);
	}
	leak_middling();
}

/* Allocates nothing once it is ready, as getchar() would. */
static void scene_wait(void)
{
	char byte;

	leak_records();
	puts("ready");
	fflush(stdout);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
}

static void *wait_without_main(void *main_thread)
{
	pthread_join(*(pthread_t *)main_thread, NULL);
	scene_wait();
	return NULL;
}

static void scene_headless(void)
{
	static pthread_t main_thread, other;

	main_thread = pthread_self();
	pthread_create(&other, NULL, wait_without_main, &main_thread);
	pthread_exit(NULL);
}

static void *churn_until_finished(void *unused)
{
	while (!finished)
		churn();
	return unused;
}

/* Each short thread has to unwind afresh, under the loader's lock. */
static void *spawn_until_finished(void *(*body)(void *))
{
	while (!finished) {
		pthread_t thread;

		pthread_create(&thread, NULL, body, NULL);
		pthread_join(thread, NULL);
	}
	return NULL;
}

static void *churn_briefly(void *unused)
{
	free(checked(malloc(MIB)));
	return unused;
}

static void *spawn_churners(void *unused)
{
	(void)unused;
	return spawn_until_finished(churn_briefly);
}

static void scene_forks(void)
{
	pthread_t steady, brief;

	pthread_create(&steady, NULL, churn_until_finished, NULL);
	pthread_create(&brief, NULL, spawn_churners, NULL);
	for (size_t i = 0; i < 200; i++) {
		const pid_t child = fork();

		if (!child) {
			hold_briefly();
			syscall(SYS_exit_group, 0);
		}
		await_child(child);
	}
	finished = true;
	pthread_join(steady, NULL);
	pthread_join(brief, NULL);
}

static void scene_plugin(void)
{
	void *plugin = checked(dlopen("./libleaky.so", RTLD_NOW));

	((void (*)(void))checked(dlsym(plugin, "plugin_leak")))();
	if (dlclose(plugin) || (getenv("REPLACE") && rename("other.so", "libleaky.so")) ||
	    chdir("/"))
		abort();
}

static void leave(int number)
{
	_Exit(number != SIGUSR1 && number != SIGSEGV);
}

static void *raise_on_a_small_stack(void *unused)
{
	raise(SIGUSR1);
	return unused;
}

static void scene_signal(void)
{
	pthread_attr_t small;
	pthread_t thread;

	leak_middling();
	signal(SIGUSR1, leave);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 48 << 10);
	pthread_create(&thread, &small, raise_on_a_small_stack, NULL);
	pthread_join(thread, NULL);
}

/* Fallow faults as it copies the block, in the middle of a slow path. */
static void scene_interrupt(void)
{
	char *block = checked(valloc(MIB / 16));

	signal(SIGSEGV, leave);
	mprotect(block, MIB / 16, PROT_NONE);
	checked(realloc(block, 64));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "leak", scene_leak },		  { "shapes", scene_shapes },
		{ "workers", scene_workers },	  { "wait", scene_wait },
		{ "headless", scene_headless },	  { "forks", scene_forks },
		{ "plugin", scene_plugin },	  { "signal", scene_signal },
		{ "interrupt", scene_interrupt },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
