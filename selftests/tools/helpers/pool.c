/* SPDX-License-Identifier: MIT */
/*
 * A pre-forking server: pool [alone|mixed]. It fills 32 MiB, forks three workers unless it is alone,
 * and lists them in the file "workers". Mixed adds a zombie, and a child that shares the memory as
 * after vfork(). All end with standard input.
 */
#include <fcntl.h>
#include <linux/kcmp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BLOCK_SIZE 256
#define BLOCK_COUNT ((32 << 20) / BLOCK_SIZE)
#define WORKERS 3

static void *volatile sink;

static int await_the_end(void *unused)
{
	char byte;

	(void)unused;
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	return 0;
}

/* A worker stops itself, so that a test can tell that it touches nothing more. */
static pid_t start_worker(void)
{
	const pid_t worker = fork();
	int status;

	if (!worker)
		_exit(raise(SIGSTOP));
	if (waitpid(worker, &status, WUNTRACED) != worker)
		abort();
	return worker;
}

static void add_strays(void)
{
	static _Alignas(16) char stack[64 << 10];
	const pid_t zombie = fork();
	siginfo_t ended;

	if (!zombie)
		_exit(0);
	if (waitid(P_PID, (id_t)zombie, &ended, WEXITED | WNOWAIT))
		abort();
	/* Where the kernel refuses kcmp(), nothing tells such a child from a fork. */
	if (!syscall(SYS_kcmp, getpid(), getpid(), KCMP_VM, 0, 0) &&
	    clone(await_the_end, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL) < 0)
		abort();
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	const int count = strcmp(kind, "alone") == 0 ? 0 : WORKERS;
	const int list = open("workers", O_WRONLY | O_CREAT | O_TRUNC, 0644);
	pid_t workers[WORKERS];

	for (size_t i = 0; i < BLOCK_COUNT; i++) {
		sink = malloc(BLOCK_SIZE);
		memset(sink, 1, BLOCK_SIZE);
	}
	for (int i = 0; i < count; i++) {
		workers[i] = start_worker();
		dprintf(list, "%d\n", (int)workers[i]);
	}
	if (strcmp(kind, "mixed") == 0)
		add_strays();
	dprintf(STDOUT_FILENO, "ready\n");
	await_the_end(NULL);
	for (int i = 0; i < count; i++)
		kill(workers[i], SIGKILL);
	while (wait(NULL) > 0)
		;
	return 0;
}
