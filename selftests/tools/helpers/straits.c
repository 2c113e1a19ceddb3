/* SPDX-License-Identifier: MIT */
/* Allocates where a profiler has little room: straits SCENE. Every scene works on glibc. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <fallow/profile.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define SITE __attribute__((noinline))
#define CRAMPED_STACK (2 * KIB)

static void *volatile sink;

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* Such blocks are always sampled. */
static SITE void leak_16_mib(void)
{
	for (size_t i = 0; i < 16; i++)
		sink = malloc(MIB);
}

static void await_child(pid_t child)
{
	int status;

	require(waitpid(child, &status, 0) == child && !status);
}

static sem_t is_listing, has_forked;

static int hold_the_list(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)object;
	(void)size;
	(void)unused;
	sem_post(&is_listing);
	sem_wait(&has_forked);
	return 1;
}

static void *list_until_forked(void *unused)
{
	dl_iterate_phdr(hold_the_list, NULL);
	return unused;
}

/* The child finds the loader's list locked by a thread that it lacks, as it samples and as it exits. */
static void scene_listing(void)
{
	pthread_t lister;
	pid_t child;

	sem_init(&is_listing, 0, 0);
	sem_init(&has_forked, 0, 0);
	pthread_create(&lister, NULL, list_until_forked, NULL);
	sem_wait(&is_listing);
	child = fork();
	if (!child) {
		leak_16_mib();
		_exit(0);
	}
	sem_post(&has_forked);
	pthread_join(lister, NULL);
	await_child(child);
}

static _Atomic bool is_allocating;
static volatile pid_t handlers_child = -1;

static void fork_and_await(int number)
{
	(void)number;
	handlers_child = fork();
	if (handlers_child)
		await_child(handlers_child);
	sem_post(&has_forked);
}

static bool main_thread_is_asleep(void)
{
	const int file = open("/proc/self/stat", O_RDONLY);
	char text[128] = { 0 };

	require(read(file, text, sizeof(text) - 1) > 0 && !close(file));
	return strstr(text, ") S ");
}

static int interrupt_a_waiter(struct dl_phdr_info *object, size_t size, void *waiter)
{
	(void)object;
	(void)size;
	sem_post(&is_listing);
	while (!is_allocating || !main_thread_is_asleep())
		sched_yield();
	pthread_kill(*(pthread_t *)waiter, SIGUSR1);
	sem_wait(&has_forked);
	return 1;
}

static void *list_and_interrupt(void *waiter)
{
	dl_iterate_phdr(interrupt_a_waiter, waiter);
	return NULL;
}

/* A handler forks while a sample is waiting for the loader's lock. Both processes finish the sample. */
static void scene_waiting(void)
{
	pthread_t self = pthread_self(), lister;

	sem_init(&is_listing, 0, 0);
	sem_init(&has_forked, 0, 0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = fork_and_await }, NULL);
	pthread_create(&lister, NULL, list_and_interrupt, &self);
	sem_wait(&is_listing);
	is_allocating = true;
	leak_16_mib();
	while (handlers_child < 0)
		usleep(1000);
	if (handlers_child)
		pthread_join(lister, NULL);
}

static int fork_and_leak(struct dl_phdr_info *object, size_t size, void *unused)
{
	const pid_t child = fork();

	(void)object;
	(void)size;
	(void)unused;
	if (!child) {
		leak_16_mib();
		_exit(0);
	}
	await_child(child);
	return 1;
}

/* The child has one thread as its parent had, but not the id that the loader's lock is held in. */
static void scene_holding(void)
{
	require(dl_iterate_phdr(fork_and_leak, NULL) == 1);
}

static void *open_plugin(void *path)
{
	return dlopen(path, RTLD_NOW);
}

/* The plug-in needs a library that is a FIFO, so the loader is half way through when the fork comes. */
static void scene_loading(void)
{
	static char plugin[] = "./plugin.so";
	pthread_t loader;
	pid_t child;
	int fifo;

	pthread_create(&loader, NULL, open_plugin, plugin);
	fifo = open("needed.so", O_WRONLY);
	require(fifo >= 0);
	child = fork();
	if (!child)
		_exit(0);
	await_child(child);
	close(fifo);
	pthread_join(loader, NULL);
}

static SITE void work_and_leave(void)
{
	for (size_t size = 1; size < 4 * MIB; size += size / 8 + 1)
		free(realloc(malloc(size), 2 * size));
	leak_16_mib();
	exit(0);
}

/* The coroutine's stack is just above a guard page. */
static void scene_cramped(void)
{
	static ucontext_t coroutine;
	const size_t page = (size_t)getpagesize();
	char *guard = mmap(NULL, 64 * KIB + page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(guard != MAP_FAILED && !mprotect(guard, page, PROT_NONE) &&
		!getcontext(&coroutine));
	coroutine.uc_stack = (stack_t){ .ss_sp = guard + page, .ss_size = CRAMPED_STACK };
	makecontext(&coroutine, work_and_leave, 0);
	setcontext(&coroutine);
}

static void *enter_cramped(void *unused)
{
	scene_cramped();
	return unused;
}

/* A new thread has yet to be given its share of libunwind's storage. */
static void scene_cramped_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	require(!pthread_attr_init(&attributes) &&
		!pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN));
	require(!pthread_create(&thread, &attributes, enter_cramped, NULL));
	pthread_join(thread, NULL);
}

static void scene_unprivileged(void)
{
	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	leak_16_mib();
	sink = NULL;
}

#define ALLOW(call)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* Prints a line once it has allocated under the filter, and then waits for its input to end. */
static void scene_filtered(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(brk),
		ALLOW(mmap),
		ALLOW(munmap),
		ALLOW(mremap),
		ALLOW(mprotect),
		ALLOW(madvise),
		ALLOW(futex),
		ALLOW(getrandom),
		ALLOW(read),
		ALLOW(write),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	const struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };
	char byte;

	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	for (size_t i = 0; i < 4; i++)
		sink = malloc(MIB);
	require(write(STDOUT_FILENO, "\n", 1) == 1);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
}

static char *unreadable_name;

static void fork_and_mend(int number)
{
	const pid_t child = fork();

	(void)number;
	require(!mprotect(unreadable_name, 1, PROT_READ));
	if (child)
		await_child(child);
}

static void describe_by_an_unreadable_name(struct fallow_stack *stack)
{
	fallow_stack_add(stack, unreadable_name, NULL, 0);
}

static void *do_nothing(void *unused)
{
	return unused;
}

/* The profiler faults as it copies a name under its lock. Both processes then finish the sample. */
static void scene_forking_handler(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);
	unreadable_name = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = fork_and_mend }, NULL);
	fallow_profile_set_describer(describe_by_an_unreadable_name);
	leak_16_mib();
}

static void leak_in_handler(int number)
{
	leak_16_mib();
	sink = (void *)(size_t)number;
}

/* Its frame is found through an expression on x86-64. */
static SITE void raise_from_a_realigned_frame(size_t size)
{
	_Alignas(256) char aligned[256];

	sink = aligned;
	sink = __builtin_alloca(size);
	raise(SIGUSR1);
	sink = NULL;
}

static int compare_by_raising(const void *first, const void *second)
{
	raise_from_a_realigned_frame(first == second ? 1 : 100 * KIB);
	return sink != NULL;
}

static SITE void scene_frames(void)
{
	static char alternate[256 * KIB];
	int pair[2] = { 0 };

	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof(alternate) }, NULL);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = leak_in_handler, .sa_flags = SA_ONSTACK },
		  NULL);
	qsort(pair, 2, sizeof(pair[0]), compare_by_raising);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "listing", scene_listing },
		{ "cramped", scene_cramped },
		{ "filtered", scene_filtered },
		{ "forking_handler", scene_forking_handler },
		{ "frames", scene_frames },
		{ "loading", scene_loading },
		{ "waiting", scene_waiting },
		{ "holding", scene_holding },
		{ "cramped_thread", scene_cramped_thread },
		{ "unprivileged", scene_unprivileged },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
