#!/bin/sh
# SPDX-License-Identifier: MIT
# Runs built selftests in emulated guests, one at a time. Prints KTAP and totals the cases.
set -uf

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=selftests/vm/guests.sh
. "$here/guests.sh"

SUMMARY='[0-9]* passed, [0-9]* failed, [0-9]* skipped'

usage() {
	cat >&2 <<-END
		usage: $0 -g GUEST... [-b BUILD] [-c COLLECTION]... [-t COLLECTION:TEST]...
		       $0 -g GUEST [-b BUILD] [-c COLLECTION]... -x COMMAND
		       $0 -l
		  -g  a guest: $GUESTS
		  -b  the build directory (default: build); a guest of another architecture takes
		      its subdirectory of that name, if there is one
		  -c  run a collection
		  -t  run one program or script
		  -x  run a shell command instead, with the build in ./build
		  -l  list the guests and their architectures
		A guest may take \$SELFTEST_GUEST_TIMEOUT seconds (default: 3600).
		With \$SELFTEST_STRICT=1, a skip that allowed_skips.sh does not list is a failure.
	END
	exit 2
}

die() {
	echo "$0: $*" >&2
	exit 2
}

list_guests() {
	for guest in $GUESTS; do
		guest_describe "$guest"
		echo "$guest:$arch"
	done
}

quote() {
	printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"
}

# write_job GUEST TEST...
write_job() {
	echo "export SELFTEST_GUEST=$1 SELFTEST_TIMEOUT_SCALE=${SELFTEST_TIMEOUT_SCALE:-5}"
	echo "export SELFTEST_VARIANTS=$(quote "${SELFTEST_VARIANTS:-}")"
	echo "export SELFTEST_STRICT=$(quote "${SELFTEST_STRICT:-0}")"
	shift
	if [ "$command" ]; then
		printf 'sh -c %s && ' "$(quote "$command")"
		echo "echo '1 passed, 0 failed, 0 skipped' && exit"
		echo "echo '0 passed, 1 failed, 0 skipped' && exit 1"
	else
		echo "selftests/run_kselftest.sh$(printf ' -t %s' "$@")"
	fi
}

# prepare GUEST: sets image and writes $scratch/initramfs.
# shellcheck disable=SC2046,SC2086 # One word an option, a test or a collection.
prepare() {
	guest_build=$build
	[ ! -d "$build/$arch" ] || guest_build=$build/$arch
	tests=$("$here/../run_kselftest.sh" -l -b "$guest_build" $selection) || return
	if ! readelf -h "$guest_build/libfallow.so" | tr - _ | grep -qi "Machine:.*$arch"; then
		echo "$0: $guest_build is not built for $arch; 'make test-vm' builds one that is" >&2
		return 1
	fi
	image=$("$here/fetch.sh" "$debian_arch" "$kernel" './boot/vmlinuz-*') || return
	image=$(find "$image" -name 'vmlinuz-*')
	rm -rf "$scratch/root"
	"$here/pack.sh" "$scratch/root" "$guest_build" "$debian_arch" "$cross" \
		$(printf '%s\n' $tests | cut -d: -f1 | sort -u) || return
	write_job "$1" $tests >"$scratch/root/job"
	(cd "$scratch/root" && find . | cpio --quiet -o -H newc -R 0:0) >"$scratch/initramfs"
}

# Shows the console as it comes, leaves it in $log, and sets problem.
boot() {
	limit=${SELFTEST_GUEST_TIMEOUT:-3600}
	options="console=$console loglevel=1 panic=-1 oops=panic transparent_hugepage=$huge_pages"
	options="$options numa_balancing=disable mitigations=off cryptomgr.notests no_timer_check"
	sed -u 's/\r$//' <"$scratch/console" | tee "$log" | sed -u 's/^/  /' &
	# In the background, because a shell puts off its traps while a command is in the foreground.
	# shellcheck disable=SC2086 # One word an option.
	timeout -k 10 "$limit" "qemu-system-$arch" -accel tcg -nodefaults -nic none -display none \
		-no-reboot -serial stdio $machine -kernel "$image" -initrd "$scratch/initramfs" \
		-append "$options" </dev/null >"$scratch/console" 2>&1 &
	child=$!
	wait "$child"
	status=$?
	child=
	wait
	if [ "$status" -eq 124 ] || [ "$status" -eq 137 ]; then
		problem="TIMEOUT after $limit s"
	elif [ "$status" -ne 0 ]; then
		problem="qemu's exit status was $status"
	elif grep -q 'Kernel panic' "$log"; then
		problem='kernel panic'
	elif ! grep -qx "$SUMMARY" "$log"; then
		problem='no summary'
	fi
}

# run_guest NUMBER GUEST
run_guest() {
	echo "# $2"
	started=$(date +%s)
	problem=
	: >"$log"
	guest_describe "$2"
	if prepare "$2"; then
		boot
	else
		problem='could not be prepared'
	fi
	read -r good _ bad _ skips _ <<-END
		$(echo 0 passed, 0 failed, 0 skipped | cat - "$log" | grep -ax "$SUMMARY" | tail -n 1)
	END
	sed -n "s/^# failed: /&$2 /p" "$log" >>"$scratch/report"
	if [ "$problem" ]; then
		bad=$((bad + 1))
		echo "# failed: $2 ($problem)" >>"$scratch/report"
	fi
	if [ "$bad" -gt 0 ]; then
		echo "not ok $1 $2${problem:+ # $problem}"
	else
		echo "ok $1 $2"
	fi
	echo "# $2: $good passed, $bad failed, $skips skipped, $(($(date +%s) - started)) s" \
		>>"$scratch/report"
	passed=$((passed + good))
	failed=$((failed + bad))
	skipped=$((skipped + skips))
}

build=$here/../../build
guests=
selection=
command=
while getopts lg:b:c:t:x: option; do
	case $option in
	l) list_guests && exit ;;
	g)
		guest_describe "$OPTARG" || die "no guest is called $OPTARG; there are: $GUESTS"
		guests="$guests $OPTARG"
		;;
	b) build=$OPTARG ;;
	c | t) selection="$selection -$option $OPTARG" ;;
	x) command=$OPTARG ;;
	*) usage ;;
	esac
done
if [ "$OPTIND" -le $# ] || [ -z "$guests" ]; then
	usage
fi

child=
scratch=$(mktemp -d) || exit 2
log=$scratch/log
trap 'rm -rf "$scratch"' EXIT
trap '[ -z "$child" ] || kill "$child"; exit 1' HUP INT TERM
mkfifo "$scratch/console"

passed=0
failed=0
skipped=0
number=0
# shellcheck disable=SC2086 # One word a guest.
set -- $guests
printf 'KTAP version 1\n1..%d\n' $#
for guest; do
	number=$((number + 1))
	run_guest "$number" "$guest"
done
cat "$scratch/report"
echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" -eq 0 ]
