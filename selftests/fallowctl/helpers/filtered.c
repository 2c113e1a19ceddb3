// SPDX-License-Identifier: MIT
/* Runs a command under a seccomp filter that kills for userfaultfd. */
#include <err.h>
#include <unistd.h>

#include "selftests/harness/forbid.h"

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "name a command");
	forbid(SYS_userfaultfd, SECCOMP_RET_KILL_PROCESS);
	execv(argv[1], argv + 1);
	err(1, "cannot run %s", argv[1]);
}
