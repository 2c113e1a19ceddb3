/* SPDX-License-Identifier: MIT */
/* A process that holds 16 MiB and is killed at once, in the circumstances that its first argument names. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/harness/forbid.h"

#define MIB ((size_t)1 << 20)

static void *volatile sink;

static __attribute__((noinline)) void hoard(void)
{
	sink = malloc(16 * MIB);
	if (!sink)
		abort();
}

static _Noreturn void perish(void)
{
	hoard();
	kill(getpid(), SIGKILL);
	abort();
}

static void perish_if_child(pid_t child)
{
	if (!child)
		perish();
	if (waitpid(child, NULL, 0) != child)
		err(1, "no child");
}

static volatile sig_atomic_t handlers_child;

static void fork_in_handler(int number)
{
	(void)number;
	handlers_child = fork();
}

/* All of them are alive when the first dies. */
static void fork_a_crowd(long count)
{
	int gate[2];

	if (pipe(gate))
		err(1, "pipe");
	for (long i = 0; i < count; i++) {
		if (fork())
			continue;
		close(gate[1]);
		if (!read(gate[0], &(char){ 0 }, 1))
			perish();
	}
	close(gate[1]);
	while (wait(NULL) > 0)
		;
}

#define TEN "0", "1", "2", "3", "4", "5", "6", "7", "8", "9"

/* The shell does not run Fallow, and shows what it was given. */
static void leave(const char *how, const char *shell)
{
	static char script[] = "echo $0 $WORD; kill -s KILL $$";
	char *const arguments[] = { (char *)"sh", (char *)"-c", script, (char *)how, NULL };
	char *const environment[] = { (char *)"WORD=given", NULL };
	const char *name = strrchr(shell, '/') + 1;

	unsetenv("LD_PRELOAD");
	setenv("WORD", "inherited", 1);
	if (getenv("UNPRIVILEGED"))
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (!strcmp(how, "execl"))
		execl(shell, "sh", "-c", script, how, NULL);
	else if (!strcmp(how, "execle"))
		execle(shell, "sh", "-c", script, how, NULL, environment);
	else if (!strcmp(how, "execlp"))
		execlp(name, "sh", "-c", script, how, NULL);
	else if (!strcmp(how, "execv"))
		execv(shell, arguments);
	else if (!strcmp(how, "execve"))
		execve(shell, arguments, environment);
	else if (!strcmp(how, "execveat"))
		execveat(AT_FDCWD, shell, arguments, environment, 0);
	else if (!strcmp(how, "execvp"))
		execvp(name, arguments);
	else if (!strcmp(how, "execvpe"))
		execvpe(name, arguments, environment);
	else if (!strcmp(how, "syscall"))
		syscall(SYS_execve, shell, arguments, environment);
	else if (!strcmp(how, "long"))
		execle(shell, "sh", "-c", script, how, TEN, TEN, TEN, NULL, environment);
	else
		fexecve(open(shell, O_RDONLY), arguments, environment);
	warn("%s", how);
}

static void lend_memory_to_an_exec(void)
{
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): it is what is tested */
	const pid_t child = vfork();

	if (!child)
		_exit(execve("/bin/true", (char *[]){ (char *)"true", NULL }, (char *[]){ NULL }));
	waitpid(child, NULL, 0);
}

static uint32_t call_named(const char *name)
{
	static const struct {
		const char *name;
		uint32_t number;
	} calls[] = {
		{ "accept", SYS_accept },   { "getpid", SYS_getpid },
		{ "connect", SYS_connect }, { "memfd_create", SYS_memfd_create },
		{ "sendmsg", SYS_sendmsg }, { "socket", SYS_socket },
		{ "swapon", SYS_swapon },
	};

	for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++) {
		if (!strcmp(name, calls[i].name))
			return calls[i].number;
	}
	errx(2, "no call is named %s", name);
}

static void run_without(const char *call, char **command)
{
	forbid(call_named(call),
	       getenv("KILL_THREAD") ? SECCOMP_RET_KILL_THREAD : SECCOMP_RET_KILL_PROCESS);
	execvp(command[0], command);
	err(1, "cannot run %s", command[0]);
}

static sem_t is_parked;
static atomic_bool may_go_on;

static void park(int number)
{
	(void)number;
	sem_post(&is_parked);
	while (!may_go_on)
		;
	sem_post(&is_parked);
}

static void *sample_for_ever(void *unused)
{
	for (;;) {
		sink = malloc(MIB / 16);
		free(sink);
	}
	return unused;
}

/* As a crash handler might, with the other threads stopped wherever they were. */
static void exec_beside_a_parked_thread(void)
{
	pthread_t thread;

	sem_init(&is_parked, 0, 0);
	signal(SIGUSR1, park);
	pthread_create(&thread, NULL, sample_for_ever, NULL);
	for (int i = 0; i < 300; i++) {
		usleep(100);
		may_go_on = false;
		pthread_kill(thread, SIGUSR1);
		sem_wait(&is_parked);
		execl("/no-such-program", "none", NULL);
		may_go_on = true;
		sem_wait(&is_parked);
	}
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	if (!strcmp(scene, "raw")) {
		perish_if_child(_Fork());
	} else if (!strcmp(scene, "handler")) {
		signal(SIGUSR1, fork_in_handler);
		raise(SIGUSR1);
		perish_if_child(handlers_child);
	} else if (!strcmp(scene, "unprivileged")) {
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		perish_if_child(fork());
	} else if (!strcmp(scene, "crowd") && argc > 2) {
		fork_a_crowd(strtol(argv[2], NULL, 10));
	} else if (!strcmp(scene, "parked")) {
		exec_beside_a_parked_thread();
	} else if (!strcmp(scene, "without") && argc > 3) {
		run_without(argv[2], argv + 3);
	} else {
		if (!strcmp(scene, "vfork"))
			lend_memory_to_an_exec();
		else if (argc > 2)
			leave(scene, argv[2]);
		perish();
	}
	return 0;
}
