// SPDX-License-Identifier: MIT
/* Passes for libselinux and libapparmor. Each function answers with the number of threads that it finds. */
#include <stddef.h>
#include <sys/stat.h>

int setcon(const char *label);
int aa_change_hat(const char *hat, unsigned long token);

static int count_threads(void)
{
	struct stat tasks;

	return stat("/proc/self/task", &tasks) ? -1 : (int)tasks.st_nlink - 2;
}

int setcon(const char *label)
{
	return label ? count_threads() : -1;
}

int aa_change_hat(const char *hat, unsigned long token)
{
	return hat ? count_threads() + (int)token : -1;
}
