#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl doctor reports the mode that programs get, and what stands in the way.
# shellcheck source=selftests/fallowctl/common.sh
. "$(dirname "$0")/common.sh"

text_and_json_agree() {
	need python3
	"$fallowctl" doctor --json >report
	run "$fallowctl" doctor
	assert_ended 0 ''
	assert_match "Mode: *$(json report 'j["mode"]')?Why: *$(json report 'j["reason"]')*" "$out"
	assert_eq "$preload $(uname -r)" "$(json report 'j["preload"] + " " + j["kernel"]')"
}

mode_is_the_one_a_program_gets() {
	need python3
	compile grower '#include <stdlib.h>
		#include <string.h>
		#include <fallow/stats.h>
		int main(void)
		{
			struct fallow_stats stats = { sizeof(stats) };

			for (int i = 0; i < 64; i++)
				memset(malloc(1 << 20), 1, 1 << 20);
			while (!fallow_stats_read(&stats) && stats.pager_mode == FALLOW_PAGER_OFF)
				usleep(1000);
		}' -include unistd.h -I"$SELFTEST_SOURCE/lib/include" \
		"$SELFTEST_BUILD/libfallow.so" "-Wl,-rpath,$SELFTEST_BUILD"
	"$fallowctl" doctor --json >report
	timeout 60 "$fallowctl" run --stats stats ./grower
	assert_eq "$(json stats 'j["pager_mode"]')" "$(json report 'j["mode"]')"
}

settings_that_hold_fallow_back_are_named() {
	for word in Off 0 ' none'; do
		run env FALLOW_PAGER="$word" FALLOW_HUGE_PAGES="$word" "$fallowctl" doctor
		assert_ended 0 ''
		assert_match 'Mode: * off?Why*Huge pages: * not used*Unset FALLOW_PAGER*For huge pages*' "$out"
	done
}

requested_mode_is_read_as_the_library_reads_it() {
	for pair in ' Faults:faults' userfaultfd:uffd no:off fast:auto; do
		run env fallow_pager="${pair%:*}" "$fallowctl" doctor --json
		assert_match "*\"requested_mode\": \"${pair#*:}\"*" "$out"
	done
}

# with_huge_page_settings TOP-LEVEL PER-SIZE: runs the doctor, who alone sees those.
with_huge_page_settings() {
	echo "[$1]" >mock/enabled
	echo "[$2]" >"mock/$size/enabled"
	run unshare --mount --map-root-user sh -c \
		"mount --bind mock /sys/kernel/mm/transparent_hugepage && '$fallowctl' doctor"
}

setting_for_the_size_of_huge_pages_overrides_the_general_one() {
	size=/sys/kernel/mm/transparent_hugepage/hpage_pmd_size
	if [ ! -e "$size" ] || [ "$(cat "$size")" -gt 33554432 ] ||
		grep -q '^THP_enabled:.0' /proc/self/status; then
		skip 'the kernel offers no huge pages of a size that Fallow uses'
	fi
	size=hugepages-$(($(cat "$size") / 1024))kB
	mkdir -p "mock/$size"
	unshare --mount --map-root-user mount --bind mock mock ||
		skip 'this user may not mount a file system'
	with_huge_page_settings always never
	assert_match "*Huge pages: * not used (kernel setting for $size: never)*/$size/enabled*" "$out"
	with_huge_page_settings never madvise
	assert_match "*Huge pages: * MiB (kernel setting for $size: madvise)*" "$out"
	with_huge_page_settings never inherit
	assert_match '*Huge pages: * not used (kernel setting: never)*_hugepage/enabled*' "$out"
}

ordinary_user_gets_uffd_and_is_told_how_to_get_faults() {
	need_root
	need setpriv
	[ "$(cat /proc/sys/vm/unprivileged_userfaultfd)" = 0 ] || skip 'the sysctl is not 0'
	! as_nobody test -w /dev/userfaultfd || skip 'anyone may open /dev/userfaultfd'
	need_mode uffd
	copy_build copy
	run as_nobody copy/fallowctl doctor
	assert_ended 0 ''
	assert_match 'Mode: * uffd?Why*CAP_SYS_PTRACE: * no?*To unlock more:*' "$out"
	assert_match '*uffd *(available)*faults *(Operation not permitted)*thread *off *' "$out"
	assert_match '*unlock*/dev/userfaultfd*CAP_SYS_PTRACE*vm.unprivileged_userfaultfd=1*' "$out"
}

killing_filter_is_survived_and_explained() {
	run "$helpers/filtered" "$fallowctl" doctor
	assert_ended 0 ''
	assert_match 'Mode: * thread?Why*Seccomp filter: * yes*FALLOW_PAGER=uffd*' "$out"
}

single_cpu_is_noticed() {
	need taskset
	cpu=$(sed -n 's/^Cpus_allowed_list:\t\([0-9]*\).*/\1/p' /proc/self/status)
	run taskset --cpu-list "$cpu" "$fallowctl" doctor
	assert_match '*CPUs: * 1?*Allow a second CPU*' "$out"
}

missing_library_is_a_failure() {
	copy_build copy
	rm copy/libfallow-malloc.so
	run copy/fallowctl doctor
	assert_ended 1 ''
	assert_match '*unusable: No such file or directory*' "$out"
}

ktap_main \
	text_and_json_agree \
	mode_is_the_one_a_program_gets \
	settings_that_hold_fallow_back_are_named \
	requested_mode_is_read_as_the_library_reads_it \
	setting_for_the_size_of_huge_pages_overrides_the_general_one \
	ordinary_user_gets_uffd_and_is_told_how_to_get_faults \
	killing_filter_is_survived_and_explained \
	single_cpu_is_noticed \
	missing_library_is_a_failure
