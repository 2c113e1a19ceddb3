# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# The skips that `run_kselftest.sh -s` lets pass. Each line is
#
#	allow 'COLLECTION:TEST CASE' 'REASON' [CONDITION...]
#
# with two shell patterns. Only what a machine or a build lacks belongs here. A condition asks the
# machine a second time, so that a test which asks wrongly does not pass unnoticed.

lacks_root() {
	[ "$(id -u)" -ne 0 ]
}

has_filter() {
	grep -q '^Seccomp:.[12]' /proc/self/status
}

null_is_restricted() {
	[ "$(stat -c %a /dev/null)" != 666 ]
}

# kernel_before MAJOR MINOR
kernel_before() {
	uname -r | awk -F. -v major="$1" -v minor="$2" \
		'{ exit !($1 + 0 < major || ($1 + 0 == major && $2 + 0 < minor)) }'
}

lacks_userfaultfd() {
	[ ! -e /proc/sys/vm/unprivileged_userfaultfd ] || has_filter
}

# That right is CAP_SYS_PTRACE, bit 19, in the first user namespace.
lacks_kernel_faults() {
	lacks_userfaultfd || ! grep -q ' 4294967295$' /proc/self/uid_map ||
		! grep -q '^CapEff:.*[89a-f]....$' /proc/self/status
}

lacks_moves() {
	lacks_userfaultfd || kernel_before 6 8
}

lacks_faults_or_moves() {
	lacks_kernel_faults || lacks_moves
}

lacks_write_tracking() {
	lacks_userfaultfd || kernel_before 6 7
}

lacks_huge_pages() {
	set -- /sys/kernel/mm/transparent_hugepage
	[ ! -e "$1" ] || [ "$(cat "$1/hpage_pmd_size")" -gt 33554432 ] ||
		grep -q '^THP_enabled:.0' /proc/self/status ||
		cat "$1/hugepages-$(($(cat "$1/hpage_pmd_size") / 1024))kB/enabled" "$1/enabled" 2>/dev/null |
		grep -v '\[inherit]' | head -n 1 | grep -q '\[never]'
}

is_container() {
	[ "$(readlink /proc/self/ns/pid)" != 'pid:[4026531836]' ]
}

is_no_guest() {
	[ -z "${SELFTEST_GUEST:-}" ]
}

# Guests and nodes
allow 'cgroup:*' 'creates cgroups, so it runs only in a guest*' is_no_guest
allow 'cold:pressure *' 'creates cgroups, so it runs only in a guest*' is_no_guest
allow 'numa:*' 'it needs * nodes, *'
allow 'numa:*' 'it is written for the nodes of the guests *' is_no_guest
allow 'numa:linked *' 'the kernel was built without NUMA'

# The processor
allow '*' 'this processor has no protection keys'
allow '*' 'its sizes are for pages of 4 KiB'
allow 'cold:sharing *' 'the kernel does not say where a thread waits'
allow 'pager:sources *' 'a chunk is a single page here'
allow 'install:lisp.sh *' 'the JIT is for x86-64'

# The kernel
allow '*' 'PR_SET_MDWE needs Linux 6.3' kernel_before 6 3
allow '*' 'the kernel lacks UFFDIO_MOVE' kernel_before 6 8
allow '*' 'the kernel does not track writes' lacks_write_tracking
allow '*' 'the kernel offers no huge pages of a size that Fallow uses' lacks_huge_pages
allow 'malloc:settings *' 'the kernel has no huge page free'
allow 'cold:*' 'the kernel gives no huge pages: *'
allow 'cold:*' 'a huge page is larger than the block'
allow 'cold:holds *' 'the kernel cannot migrate pages: *'
allow 'cold:secrets *' 'cores do not go to the working directory'
allow 'host:marks *' 'the kernel refuses this mark: *'
allow 'host:marks *' 'the kernel cannot seal mappings' kernel_before 6 10
allow 'cold:host *' 'io_uring is refused: *'
allow 'cold:sharing *' 'io_uring is refused: *'
allow 'cold:sharing *' 'the kernel has no io_setup'
allow 'snapshot:loading *' 'this process can have no io_uring'
allow 'libgc:hooks hook.system.*' 'this libgc is older than 8.2.4'
allow 'snapshot:contents *' 'the kernel will not overcommit 33 GiB'
allow 'host:standing*' 'the kernel has no Landlock'
allow 'tools:probes *' 'the kernel has no uprobes'
allow 'pager:cancelling *' 'the machine has just started, or its clock already has an offset'

# userfaultfd
allow '*' 'the kernel refuses userfaultfd to this user' lacks_userfaultfd
allow '*' 'the kernel refuses userfaultfd even to root' lacks_kernel_faults
allow 'cold:*' 'the kernel refuses userfaultfd' lacks_kernel_faults
allow '*' 'this user may not handle kernel faults' lacks_kernel_faults
allow '*' 'the kernel cannot move pages' lacks_moves
allow '*' 'the kernel gives this user thread mode' lacks_moves
allow '*' 'the kernel gives this user uffd mode' lacks_kernel_faults
allow '*' 'the kernel gives this user no cold pages' lacks_faults_or_moves
allow 'cold:start *' 'this kernel gives every user a full userfaultfd'
allow 'cold:privileges *' 'there is no /dev/userfaultfd' test ! -w /dev/userfaultfd
allow 'fallowctl:*' 'the sysctl is not 0'
allow 'fallowctl:*' 'anyone may open /dev/userfaultfd'

# Privileges, limits and containers
allow '*' 'needs root' lacks_root
allow '*' 'cannot become user *'
allow '*' 'this user may not mount a file system'
allow '*' 'this user may not create a user namespace'
allow 'host:standing*' 'this user may not create these namespaces'
allow 'host:standing*' 'root may not have a real-time policy here'
allow 'host:seccomp *' 'this machine has a filter on every process' has_filter
allow 'tools:stats_server *' 'user namespaces are not allowed here'
allow 'tools:stats_server *' 'root may not have mounts of its own here'
allow 'tools:stats_server *' "there is no stats server under this machine's filter or in its user namespace"
allow 'tools:probes *' 'root may not set uprobes here'
allow 'pager:cancelling *' 'this process may not * time namespace'
allow 'code:perf.sh *' 'this user may not run perf record'
allow 'tools:watcher.sh *' 'this user may not create these namespaces'
allow 'tools:watcher.sh *' 'the machine is a container' is_container
allow 'cold:failures *' 'under a filter no timer is set' has_filter
allow 'cold:stops *' 'under a filter there is no proxy' has_filter
allow 'cold:holds *' 'under a filter, cold pages need huge pages to be allowed' has_filter
allow 'cold:secrets *' 'cores are limited'
allow 'host:limits *' 'RLIMIT_MEMLOCK is below 8 MiB'
allow 'host:marks *' 'RLIMIT_MEMLOCK is too low'
allow '*' 'a nosuid mount or no_new_privs keeps the setuid bit from working'
allow 'fallowctl:obstacles.sh *' 'this file system has no capabilities'

# Programs and data that a distribution may lack
for program in asy clang crystal nix-instantiate perf poke setcap; do
	allow '*' "$program is not installed"
done
allow '*' 'there is no static C library'
allow 'install:deploying.sh *' 'rustc is *'
allow 'tools:production.sh *' 'the code is for x86-64'
allow 'cold:contents *' 'there is no locale C.UTF-8'
allow 'fallowctl:compare.sh *' 'env cannot ignore a signal'
allow 'fallowctl:python.sh *' 'python3 is free-threaded'
allow 'fallowctl:python.sh *' 'python3 has no venv module'
allow 'programs:python_regression.sh *' '* lacks its test package'
allow 'programs:python_regression.sh *' 'cannot download *'
allow 'install:dist.sh *' 'this is not a git checkout'
allow 'install:dist.sh *' 'fatal: detected dubious ownership *'

# The build
allow '*' 'ThreadSanitizer *'
allow 'host:marks *' 'cold pages do not stay resident' test -n "${SELFTEST_COLD:-}"
allow 'host:charge *' 'the block must be many units, and none of them lent'
allow 'install:*' 'a sanitizer build is not for installing'
allow 'host:limits *' "the sanitizer's runtime alone is too large to lock"
allow 'backtrace:building *' 'this is not the checked build'
allow 'tools:stat.sh *' 'this build cannot be linked statically' \
	grep -q -e -fsanitize "$SELFTEST_BUILD/flags"
allow '*' 'an ordinary user cannot write to /dev/null' null_is_restricted
