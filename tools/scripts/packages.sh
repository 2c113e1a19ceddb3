#!/bin/sh
# SPDX-License-Identifier: MIT
# Installs the Debian or Ubuntu packages that a job needs and this machine lacks. On any other
# system it names them and succeeds, so that the job can use what is there.
#
#   tools/scripts/packages.sh build|demo|test|deb|fresh|runtimes|readers|vm|lint|bench|services...
set -euf

# An entry is PACKAGE[,NEWER-NAME...][=EVIDENCE]. The evidence, a command or a pattern for a file,
# also accepts a copy from another source; without it, dpkg is asked.
toolchain='gcc=cc make=make binutils=objcopy libc6-dev=/usr/include/stdlib.h'
toolchain="$toolchain libnuma-dev=/usr/include/numaif.h libzstd-dev=/usr/include/zstd.h"
toolchain="$toolchain libxxhash-dev=/usr/include/xxhash.h liburing-dev=/usr/include/liburing.h"
toolchain="$toolchain libdw-dev=/usr/include/elfutils/libdwfl.h zlib1g-dev=/usr/include/zlib.h"
toolchain="$toolchain systemtap-sdt-dev=/usr/include/*/sys/sdt.h libunwind8"
toolchain="$toolchain libgc-dev=/usr/include/gc/gc.h valgrind=/usr/include/valgrind/memcheck.h"
toolchain="$toolchain libiberty-dev=/usr/include/libiberty/demangle.h"
python='python3=/usr/bin/python3'
# The redis-server package would start a service. Its binary is a link to redis-check-rdb.
programs="$python g++=g++ git=git ruby=ruby lua5.4=lua5.4 redis-tools=redis-check-rdb"
peers='libjemalloc2 libmimalloc2.0 libtcmalloc-minimal4,libtcmalloc-minimal4t64'
jdk='default-jdk-headless=javac'
# Some of the programs that link libgc. The group runtimes has the rest.
on_libgc='w3m=w3m ecl=ecl guile-3.0=guile'
# These open their modules with RTLD_DEEPBIND.
with_plugins='php-cli=php php-xml php-mbstring php-sqlite3 ldb-tools=ldbsearch'
asmjit='libasmjit-dev=/usr/include/asmjit/core.h'

group_entries() {
	case $1 in
	build) echo "$toolchain pkg-config=pkg-config" ;;
	demo) echo "$toolchain $python" ;;
	bench) echo "$toolchain $programs $peers $jdk $asmjit heaptrack=heaptrack" ;;
	services)
		# Of these only postgresql has a system service; see without_a_postgres_cluster.
		echo "$python python3-psutil util-linux=setpriv redis-tools=redis-check-rdb" \
			'postgresql=/usr/lib/postgresql/*/bin/initdb python3-psycopg2' \
			'mariadb-server-core=/usr/sbin/mariadbd python3-mysqldb' \
			'python3-gunicorn python3-django puma=puma ruby-rack python3-pandas'
		;;
	test)
		echo "$toolchain $programs libjemalloc2 nodejs=node $jdk $on_libgc $with_plugins" \
			'python3-psutil python3-gunicorn spin=spin strace=strace musl-tools=musl-gcc' \
			'python3-yaml uwsgi-plugin-python3 cmake=cmake' \
			'systemd=systemd-analyze' \
			"abigail-tools=abidiff pkg-config=pkg-config man-db=man linux-perf,linux-tools-generic=perf"
		;;
	deb)
		# dpkg-buildpackage asks dpkg, so no other evidence will do.
		echo "build-essential debhelper $(echo "$toolchain" | sed 's/=[^ ]*//g') musl-tools"
		;;
	fresh)
		echo 'debootstrap=/usr/sbin/debootstrap lintian=lintian git=git cpio=cpio' \
			'qemu-system-x86=qemu-system-x86_64' \
			'debian-archive-keyring=/usr/share/keyrings/debian-archive-keyring.gpg'
		;;
	runtimes)
		echo "$toolchain $on_libgc poke=poke crystal=crystal nix-bin=nix-instantiate" \
			'asymptote=asy'
		;;
	readers)
		echo "$toolchain $python g++=g++ python3-dev=/usr/bin/python3-config nodejs=node" \
			'npm=npm chromium=chromium curl=curl procps=pgrep' \
			'debian-archive-keyring=/usr/share/keyrings/debian-archive-keyring.gpg'
		;;
	vm)
		echo "$toolchain g++=g++ cpio=cpio qemu-system-x86=qemu-system-x86_64" \
			"qemu-system-arm=qemu-system-aarch64" \
			"g++-aarch64-linux-gnu=aarch64-linux-gnu-g++" \
			"g++-x86-64-linux-gnu=x86_64-linux-gnu-g++" \
			'debian-archive-keyring=/usr/share/keyrings/debian-archive-keyring.gpg'
		;;
	lint)
		echo "$toolchain $jdk $asmjit g++=g++ clang=clang clang-tidy=clang-tidy" \
			"clang-format=clang-format shellcheck=shellcheck flake8=flake8 mypy=mypy" \
			'libclang-rt-dev=/usr/lib/llvm-*/lib/clang/*/lib/*/libclang_rt.tsan*.a'
		;;
	*)
		say "no group is called '$1'; the groups are build, demo, test, deb, fresh, runtimes, readers, vm, lint, bench and services"
		return 2
		;;
	esac
}

say() {
	echo "packages: $*" >&2
}

names_of() {
	echo "${1%%=*}" | tr , ' '
}

file_matches() (
	set +f
	for file in $1; do
		[ -e "$file" ] && return 0
	done
	return 1
)

is_present() {
	case $1 in
	*=/*) file_matches "${1#*=}" ;;
	*=*) command -v "${1#*=}" >/dev/null ;;
	*)
		# shellcheck disable=SC2046 # One argument for each name.
		dpkg-query -W -f '${db:Status-Status}\n' $(names_of "$1") 2>/dev/null |
			grep -qx installed
		;;
	esac
}

# Prints the first of an entry's names that this release can install.
installable_name() {
	for name in $(names_of "$1"); do
		if LC_ALL=C apt-cache policy "$name" | grep -q '^ *Candidate: [0-9]'; then
			echo "$name"
			return 0
		fi
	done
	return 1
}

apt_get() {
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >&2
}

# Until this script ends, installing PostgreSQL creates no cluster, and so has none to start.
without_a_postgres_cluster() {
	setting=/etc/postgresql-common/createcluster.d/fallow-bench.conf
	trap '$sudo rm -f "$setting"' EXIT
	trap 'exit 1' HUP INT TERM
	$sudo mkdir -p "${setting%/*}"
	echo 'create_main_cluster = false' | $sudo tee "$setting" >/dev/null
}

if [ $# -eq 0 ]; then
	echo "usage: $0 build|demo|test|deb|fresh|runtimes|readers|vm|lint|bench|services..." >&2
	exit 2
fi

missing=
missing_names=
for group; do
	entries=$(group_entries "$group")
	for entry in $entries; do
		case "$missing " in *" $entry "*) continue ;; esac
		is_present "$entry" && continue
		missing="$missing $entry"
		missing_names="$missing_names ${entry%%[,=]*}"
	done
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
	say "not Debian or Ubuntu; install your system's equivalents of:$missing_names"
	exit 0
fi

sudo=
if [ "$(id -u)" -ne 0 ]; then
	if ! command -v sudo >/dev/null; then
		say "there is no sudo; as root, run: apt-get install$missing_names"
		exit 1
	fi
	sudo=sudo
fi

say "installing what is missing${sudo:+, through sudo}:$missing_names"
apt_get update || say "apt-get update failed; trying the package lists already here"

packages=
for entry in $missing; do
	if name=$(installable_name "$entry"); then
		packages="$packages $name"
	else
		say "apt offers no ${entry%%[,=]*} on this release; going on without it"
	fi
done
[ -n "$packages" ] || exit 0
case "$packages " in *" postgresql "*) without_a_postgres_cluster ;; esac

# shellcheck disable=SC2086 # One argument for each package.
if ! apt_get install -y --no-install-recommends $packages; then
	say "apt-get could not install:$packages"
	exit 1
fi
