/* SPDX-License-Identifier: MIT */
/* fallowctl doctor: prints the facts about this host and the advice that follows from them. */
#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <fallow/numa.h>
#include <fallow/version.h>

#include "base/kernel/geometry.h"
#include "base/text/json.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/inspect/advice.h"
#include "tools/fallowctl/inspect/host.h"

#define ADVICE_WIDTH 76

static const char help[] =
	"Usage: fallowctl doctor [--json]\n"
	"Say which pager mode a program started from here gets, why, and what would\n"
	"unlock more.\n"
	"\n"
	"      --json   print a JSON object\n"
	"  -h, --help   print this help\n"
	"\n"
	"The exit status is 1 if libfallow-malloc.so cannot be preloaded, and otherwise 0:\n"
	"every mode is complete.\n";

static const char *const device_states[] = {
	[HOST_DEVICE_ABSENT] = "absent",
	[HOST_DEVICE_DENIED] = "denied",
	[HOST_DEVICE_USABLE] = "usable",
};

static const char *const numa_states[] = {
	[FALLOW_NUMA_INACTIVE] = "inactive",
	[FALLOW_NUMA_FIRST_TOUCH] = "first touch",
	[FALLOW_NUMA_BINDING] = "binding",
};

static const char *yes_or_no(bool fact)
{
	return fact ? "yes" : "no";
}

static void doctor_print_item(const char *text)
{
	for (const char *lead = "  - "; *text; lead = "    ") {
		size_t length = strlen(text);

		if (length > ADVICE_WIDTH) {
			const char *blank = memrchr(text, ' ', ADVICE_WIDTH + 1);

			length = blank ? (size_t)(blank - text) : ADVICE_WIDTH;
		}
		printf("%s%.*s\n", lead, (int)length, text);
		text += length + strspn(text + length, " ");
	}
}

/* What the kernel said to a userfaultfd of one kind. */
static const char *doctor_answer(const struct mode_outlook *probe, int error)
{
	if (error == EINVAL)
		return "not in this kernel";
	if (error)
		return strerror(error);
	return probe->can_move || probe->uffd_error ? "available" : "not asked for";
}

static void doctor_print_modes(const struct mode_outlook *probe)
{
	printf("\nHow pages arrive in each mode; FALLOW_PAGER=auto takes uffd, or else thread:\n"
	       "  uffd     moved in ahead through userfaultfd, with no privilege (%s)\n"
	       "  faults   the same, and a handler serves a thread that gets there first\n"
	       "           (%s)\n"
	       "  thread   populated ahead through madvise\n"
	       "  off      by the kernel's faults, with no thread\n",
	       doctor_answer(probe, probe->uffd_error), doctor_answer(probe, probe->faults_error));
}

/* The group that may use the device, as the Debian packages arrange; or NULL. */
static const char *doctor_device_group(void)
{
	const struct group *group;
	struct stat device;

	if (stat("/dev/userfaultfd", &device) || !(device.st_mode & S_IWGRP))
		return NULL;
	group = getgrgid(device.st_gid);
	return group ? group->gr_name : NULL;
}

static void doctor_print_privileges(const struct host *host)
{
	const struct mode_outlook *probe = &host->probe;
	const char *group = host->uffd_device == HOST_DEVICE_DENIED ? doctor_device_group() : NULL;

	printf("/dev/userfaultfd:  %s\n", device_states[host->uffd_device]);
	if (group)
		printf("                   it is open to the group %s\n", group);
	printf("CAP_SYS_PTRACE:    %s%s\n", yes_or_no(host->cap_sys_ptrace),
	       host->user_namespace ? ", in a user namespace" : "");
	if (host->uffd_sysctl >= 0)
		printf("Sysctl:            vm.unprivileged_userfaultfd = %d\n", host->uffd_sysctl);
	printf("Seccomp filter:    %s\n", yes_or_no(probe->seccomp));
}

static void doctor_print_huge_pages(const struct host *host)
{
	if (host->probe.huge_page_size)
		printf("Huge pages:        %zu MiB (kernel setting",
		       host->probe.huge_page_size / MIB);
	else
		printf("Huge pages:        not used (kernel setting");
	if (host->thp.is_per_size)
		printf(" for hugepages-%zukB", geometry_huge_page() / KIB);
	printf(": %s)\n", host->thp.word[0] ? host->thp.word : "absent");
}

static void doctor_print_text(const struct host *host, const struct advice *advice)
{
	const char *numa_reason;
	const char *numa_state = numa_states[fallow_numa_get_state(&numa_reason)];

	printf("Mode:              %s\n", fallow_pager_mode_name(host->probe.mode));
	printf("Why:               %s\n\n", host->probe.reason);
	printf("Fallow:            %s\n", fallow_version());
	printf("Preload:           %s\n", host->preload);
	if (host->preload_obstacle)
		printf("                   unusable: %s\n", host->preload_obstacle);
	printf("Kernel:            %s %s\n", host->system.sysname, host->system.release);
	printf("CPUs:              %d\n", host->cpus);
	doctor_print_huge_pages(host);
	printf("NUMA placement:    %s (%s)\n", numa_state, numa_reason);
	doctor_print_privileges(host);
	printf("Cold pages:        %s\n",
	       host->cold_obstacle ? "FALLOW_COLD would be off" : "would work");
	if (host->cold_obstacle)
		doctor_print_item(fallow_cold_describe(host->cold_obstacle));
	doctor_print_modes(&host->probe);

	puts(advice->count ? "\nTo unlock more:" : "\nThere is nothing more to unlock.");
	for (size_t i = 0; i < advice->count; i++)
		doctor_print_item(advice->items[i]);
}

static void doctor_member_string(const char *name, const char *value)
{
	printf("  \"%s\": ", name);
	json_write_string(stdout, value);
	puts(",");
}

static void doctor_member_bool(const char *name, bool value)
{
	printf("  \"%s\": %s,\n", name, value ? "true" : "false");
}

static void doctor_print_json(const struct host *host, const struct advice *advice)
{
	const struct mode_outlook *probe = &host->probe;
	const char *numa_reason;

	puts("{");
	doctor_member_string("mode", fallow_pager_mode_name(probe->mode));
	doctor_member_string("reason", probe->reason);
	doctor_member_string("requested_mode", host->requested_mode);
	doctor_member_string("version", fallow_version());
	doctor_member_string("preload", host->preload);
	doctor_member_string("preload_error", host->preload_obstacle);
	doctor_member_string("kernel", host->system.release);
	printf("  \"cpus\": %d,\n", host->cpus);
	printf("  \"huge_page_size\": %zu,\n", probe->huge_page_size);
	doctor_member_string("thp_setting", host->thp.word[0] ? host->thp.word : NULL);
	doctor_member_bool("thp_per_size", host->thp.is_per_size);
	doctor_member_bool("thp_disabled", host->thp_disabled);
	doctor_member_string("uffd_error", probe->uffd_error ? strerror(probe->uffd_error) : NULL);
	doctor_member_string("faults_error",
			     probe->faults_error ? strerror(probe->faults_error) : NULL);
	doctor_member_bool("uffd_move", probe->can_move);
	doctor_member_string("uffd_device", device_states[host->uffd_device]);
	doctor_member_bool("uffd_unprivileged", host->uffd_sysctl == 1);
	doctor_member_bool("cap_sys_ptrace", host->cap_sys_ptrace);
	doctor_member_bool("user_namespace", host->user_namespace);
	doctor_member_bool("seccomp", probe->seccomp);
	doctor_member_string("cold_obstacle", host->cold_obstacle ?
						      fallow_cold_describe(host->cold_obstacle) :
						      NULL);
	doctor_member_string("numa", numa_states[fallow_numa_get_state(&numa_reason)]);
	doctor_member_string("numa_reason", numa_reason);
	fputs("  \"advice\": [", stdout);
	for (size_t i = 0; i < advice->count; i++) {
		fputs(i ? ",\n    " : "\n    ", stdout);
		json_write_string(stdout, advice->items[i]);
	}
	puts(advice->count ? "\n  ]\n}" : "]\n}");
}

static int doctor_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		COMMAND_COMMON_OPTIONS,
	};
	struct advice advice;
	bool json = false;
	struct host host;

	while (command_next_option(argc, argv, options, help) != -1)
		json = true;
	if (optind < argc)
		command_misused("unexpected argument '%s'", argv[optind]);

	host_examine(&host);
	advice = advice_for(&host);
	if (json)
		doctor_print_json(&host, &advice);
	else
		doctor_print_text(&host, &advice);
	free(host.preload);
	return host.preload_obstacle ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = { "doctor", doctor_main };
