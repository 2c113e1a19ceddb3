/* SPDX-License-Identifier: MIT */
/* Finds and describes what cold pages lack. */
#include "cold/obstacle.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/kernel/syscall.h"
#include "base/settings.h"
#include "store/codec.h"
#include "uffd/mode.h"

#define RELEASE(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

const char *fallow_cold_describe(enum adoption_obstacle obstacle)
{
	static const char *const phrases[] = {
		[ADOPTION_NO_OBSTACLE] = "nothing is missing",
		[ADOPTION_PAGER_RULED_OUT] =
			"it needs userfaultfd, which FALLOW_PAGER rules out; set that to uffd",
		[ADOPTION_NO_RIGHT] =
			"it needs a userfaultfd for kernel faults; run as root, or with CAP_SYS_PTRACE or "
			"access to /dev/userfaultfd, or set vm.unprivileged_userfaultfd=1",
		[ADOPTION_RIGHT_GIVEN_UP] = "the process has given up the right to a userfaultfd",
		[ADOPTION_OLD_KERNEL] = "it needs UFFDIO_MOVE, from Linux 6.8",
		[ADOPTION_UNSAFE_WITH_SWAP] =
			"this kernel's UFFDIO_MOVE can take the wrong page from swap (CVE-2025-38242); "
			"use Linux 6.12.37, 6.15.5 or 6.16, or turn swap off",
		[ADOPTION_FILTERED] =
			"a seccomp filter might kill on userfaultfd; if it allows that, set FALLOW_PAGER=uffd",
		[ADOPTION_NO_LIBRARY] = "it needs libzstd.so.1",
		[ADOPTION_NO_PROC] = "it needs /proc",
		[ADOPTION_NO_RESOURCES] = "its thread could not be set up",
		[ADOPTION_HOLDS_UNSEEN] =
			"no page goes cold while neither MADV_COLLAPSE nor mbind can show "
			"that the kernel has let go of it; allow this process huge pages",
		[ADOPTION_THREADS_ABSENT] =
			"Fallow's threads have left the process, or cannot start",
	};

	return obstacle < ARRAY_SIZE(phrases) ? phrases[obstacle] : "the cause is unknown";
}

/* The C library's conversions would read the host's locale, which may be cold. */
bool obstacle_release_mishandles_swap(const char *release)
{
	unsigned long parts[3] = { 0 }, number;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		for (; *release >= '0' && *release <= '9'; release++)
			parts[i] = 10 * parts[i] + (unsigned long)(*release - '0');
		if (*release++ != '.')
			break;
	}
	number = RELEASE(parts[0], parts[1], parts[2]);
	return number < RELEASE(6, 12, 37) ||
	       (number >= RELEASE(6, 13, 0) && number < RELEASE(6, 15, 5));
}

bool obstacle_swap_is_unsafe(void)
{
	struct utsname system = { 0 };
	struct sysinfo memory = { 0 };

	return !sys_call(SYS_sysinfo, &memory) && memory.totalswap &&
	       !sys_call(SYS_uname, &system) && obstacle_release_mishandles_swap(system.release);
}

enum adoption_obstacle fallow_cold_find_obstacle(struct fallow_error *error)
{
	struct mode_outlook outlook;

	if (settings.pager == SETTINGS_PAGER_OFF || settings.pager == SETTINGS_PAGER_THREAD)
		return ADOPTION_PAGER_RULED_OUT;
	outlook = fallow_pager_probe();
	if (outlook.faults_error)
		return ADOPTION_NO_RIGHT;
	if (outlook.uffd_error)
		return ADOPTION_OLD_KERNEL;
	if (!outlook.can_move)
		return ADOPTION_FILTERED;
	if (obstacle_swap_is_unsafe())
		return ADOPTION_UNSAFE_WITH_SWAP;
	if (sys_call(SYS_faccessat, AT_FDCWD, "/proc/thread-self/maps", F_OK))
		return ADOPTION_NO_PROC;
	return codec_load(error) ? ADOPTION_NO_LIBRARY : ADOPTION_NO_OBSTACLE;
}
