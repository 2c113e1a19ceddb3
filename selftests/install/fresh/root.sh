#!/bin/sh
# SPDX-License-Identifier: MIT
# In a fresh Debian root, Fallow installs from its packages, from a tarball and from a git URL. It
# works there, and its removal leaves nothing. `make test-fresh` runs this; it takes minutes.
#
# The roots and a compiler cache are kept in build/cache/root. Remove that to get newer packages.
# shellcheck source=selftests/harness/ktap.sh disable=SC2016 # Inner shells expand them.
. "$SELFTEST_SOURCE/selftests/harness/ktap.sh"
# shellcheck source=selftests/install/recipes.sh
. "$SELFTEST_SOURCE/selftests/install/recipes.sh"
# shellcheck source=selftests/vm/guests.sh
. "$SELFTEST_SOURCE/selftests/vm/guests.sh"

cache=$SELFTEST_BUILD/cache/root
packages=$SELFTEST_BUILD/deb

# inside SCRIPT: runs it in ./root. The mounts are private, and end with it.
inside() {
	unshare --mount sh -ec '
		mount -t proc -o ro proc root/proc
		mount --bind "$0/ccache" root/var/cache/ccache
		exec chroot root env -i HOME=/root DEBIAN_FRONTEND=noninteractive \
			PATH=/usr/lib/ccache:/usr/local/bin:/usr/sbin:/usr/bin \
			CCACHE_DIR=/var/cache/ccache sh -ec "cd /tmp; $1"' "$cache" "$1"
}

bootstrap() {
	mirror=${SELFTEST_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)}
	[ "$mirror" ] || fail 'apt knows no Debian mirror; run apt-get update, or set SELFTEST_MIRROR'
	# shellcheck source=/dev/null # The packages were built for this release.
	/usr/sbin/debootstrap --variant=minbase "$(. /etc/os-release && echo "$VERSION_CODENAME")" \
		root "$mirror"
	mkdir -p root/var/cache/ccache "$cache/ccache"
	inside 'apt-get update; apt-get clean'
}

add_tools() {
	fresh_root bare
	inside 'apt-get install -y --no-install-recommends ccache cmake gcc git libc6-dev make python3
		apt-get clean'
}

# fresh_root bare|tools: makes ./root, with only what Debian requires or with a user's tools too.
fresh_root() {
	[ "$(id -u)" -eq 0 ] || fail 'this needs root'
	# A root's users and groups are not the machine's.
	chmod 700 .
	if [ -e "$cache/$1.tar" ]; then
		tar -xf "$cache/$1.tar"
	else
		if [ "$1" = bare ]; then bootstrap; else add_tools; fi
		tar -cf "$cache/partial.tar" root
		mv "$cache/partial.tar" "$cache/$1.tar"
	fi
	# No package may start a service.
	printf '#!/bin/sh\nexit 101\n' >root/usr/sbin/policy-rc.d
	chmod +x root/usr/sbin/policy-rc.d
}

# Every name but those of logs, caches and groupadd's backups; the groups; and the loader's libraries.
state() {
	find root \( -path root/tmp -o -path root/var/log -o -path root/var/cache \
		-o -path root/etc/group- -o -path root/etc/gshadow- \) -prune -o -print | sort
	cat root/etc/group root/etc/gshadow
	inside 'ldconfig -p'
}

# assert_state FILE
assert_state() {
	state | diff "$1" - || fail 'the removal left those differences'
}

assert_works() {
	cp "$SELFTEST_SOURCE/selftests/programs/python/allocator.py" root/tmp
	assert_eq fallow "$(inside 'fallowctl run python3 allocator.py' 2>&1)"
	assert_eq fallow "$(inside 'LD_PRELOAD=libfallow-malloc.so python3 allocator.py' 2>&1)"
	cmake_project root/tmp/project
	inside 'cmake -S project -B out && cmake --build out && FALLOW_STATS=stats out/service'
	assert_eq "$(inside 'fallowctl --version')" "fallowctl $(inside out/runtime)"
	grep -q '"live_bytes": *[0-9]\{8\}' root/tmp/stats
}

packages_are_clean_under_lintian() {
	lintian --fail-on error,warning "$packages"/*.changes
}

# Those of the C and C++ runtimes, and libgc, are opened only if the program has them already.
packages_name_every_library_that_is_opened() {
	named=$(dpkg-deb --field "$packages"/libfallow0_*.deb Recommends)
	libraries=$(cd "$SELFTEST_SOURCE" && grep -rhoi 'LIBRARY_OPEN("lib[^"]*' lib numa uffd |
		cut -d'"' -f2 | grep -v '^libm\.\|^libstdc++')
	assert_match '*libzstd*' "$libraries"
	for library in $libraries; do
		package=$(dpkg-query --search "*/$(cc -print-multiarch)/$library" | sed 's/\(t64\)\?:.*//;q')
		assert_match "* $package,*" " $named,"
	done
}

dependencies_alone_are_enough_for_fallowctl() {
	fresh_root bare
	cp "$packages"/*.deb root/tmp
	inside 'apt-get install -y --no-install-recommends ./fallowctl_* ./libfallow0_* ./libfallow-preload_*'
	run inside 'fallowctl run grep -c libfallow-malloc /proc/self/maps
		fallowctl profile -o heap.pb.gz dd if=/dev/zero of=/dev/null bs=32M count=1 status=none
		fallowctl report -o heap.html heap.pb.gz
		fallowctl doctor'
	assert_eq 0 "$status"
	assert_no_match '*fallow: *' "$err"
	assert_no_match '*libzstd*' "$out"
	grep -q '</html>' root/tmp/heap.html
}

packages_install_work_and_are_purged() {
	fresh_root tools
	cp "$packages"/*.deb root/tmp
	inside 'apt-get install -y --no-install-recommends libdw1 libunwind8 musl'
	state >before
	inside 'apt-get install -y --no-install-recommends ./*.deb'
	assert_works
	musl-gcc -o root/tmp/on_musl "$SELFTEST_SOURCE/selftests/install/programs/service.c"
	inside 'fallowctl run --stats musl.%p sh -c "./on_musl; :"'
	grep -q '"live_bytes": *[0-9]\{8\}' root/tmp/musl.*
	assert_match 'fallow:x:*:' "$(grep ^fallow: root/etc/group)"
	inside 'apt-get purge -y fallowctl libfallow0 libfallow-dev libfallow-preload'
	assert_state before
}

# Boots the root under qemu, where guest.sh runs as a service.
udev_rule_and_systemd_recipes_work_in_a_guest() {
	[ "$(uname -m)" = x86_64 ] || skip 'the guest is for x86-64'
	fresh_root bare
	inside 'apt-get install -y --no-install-recommends libdw1 libunwind8 python3 systemd udev
		apt-get clean; rm -r /var/lib/apt/lists /usr/share/locale /usr/share/doc'
	mkdir root/test
	cp "$packages"/*.deb "$SELFTEST_SOURCE/selftests/install/fresh/guest.sh" \
		"$SELFTEST_SOURCE/selftests/programs/python/allocator.py" root/test
	(cd root/test && recipe fallow.conf fallow-cold.conf fallow-hardened.conf)
	cat >root/etc/systemd/system/test.service <<-END
		[Unit]
		SuccessAction=poweroff-immediate
		FailureAction=poweroff-immediate
		[Service]
		ExecStart=/bin/sh /test/guest.sh
		StandardOutput=tty
	END
	(cd root && find . | cpio --quiet -o -H newc) >initramfs
	guest_describe two-nodes
	image=$("$SELFTEST_SOURCE/selftests/vm/fetch.sh" amd64 "$kernel" './boot/vmlinuz-*')
	run timeout 900 qemu-system-x86_64 -accel tcg -cpu max -m 2G -nodefaults -nic none -display none \
		-no-reboot -serial stdio -kernel "$image"/boot/vmlinuz-* -initrd initramfs \
		-append 'console=ttyS0 quiet panic=-1 mitigations=off rdinit=/lib/systemd/systemd systemd.unit=test.service'
	assert_match '*every check has passed*' "$out"
}

# As the README says, from /tmp/fallow.
source_installs_works_and_is_removed() {
	inside 'make -C fallow deps'
	state >before
	inside 'cd fallow; make -j"$(nproc)"; make install; mv /tmp/fallow /tmp/away'
	assert_works
	inside 'make -C away uninstall'
	assert_state before
}

tarball_installs_works_and_is_removed() {
	fresh_root tools
	make -s -C "$SELFTEST_SOURCE" dist "BUILD=$PWD/root/tmp"
	inside 'tar -xf fallow-*.tar.gz; mv fallow-*/ fallow'
	source_installs_works_and_is_removed
}

clone_installs_works_and_is_removed() {
	fresh_root tools
	git clone -q --bare --single-branch "file://$SELFTEST_SOURCE" root/tmp/fallow.git
	inside 'git clone file:///tmp/fallow.git'
	source_installs_works_and_is_removed
}

ktap_main \
	packages_are_clean_under_lintian \
	packages_name_every_library_that_is_opened \
	dependencies_alone_are_enough_for_fallowctl \
	packages_install_work_and_are_purged \
	udev_rule_and_systemd_recipes_work_in_a_guest \
	tarball_installs_works_and_is_removed \
	clone_installs_works_and_is_removed
