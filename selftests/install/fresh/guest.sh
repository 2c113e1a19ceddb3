# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# Runs in root.sh's guest, under systemd and udev. It installs the packages, starts services with
# the page's settings, and purges the packages.
set -eux
cd /test

device_is() {
	[ "$(stat -c '%a %G' /dev/userfaultfd)" = "$1" ]
}

# serve NAME SETTINGS-FILE...: runs job.py as an ordinary user. Its output goes to ./NAME.
serve() {
	name=$1
	shift
	printf '%s\n' '[Service]' 'Type=oneshot' 'User=daemon' 'ExecStart=/usr/bin/python3 /test/job.py' \
		"StandardOutput=file:/test/$name" | cat - "$@" >"/run/systemd/system/$name.service"
	systemctl start "$name" || systemctl --no-pager status "$name"
	cat "$name"
	grep -qx fallow "$name"
}

cat allocator.py - >job.py <<'END'
objects = [bytes(SIZE) for _ in range(5 * COUNT)]
print("cold" if process.fallow_cold_trim(0, None) == 0 else "resident")
END
cat >sandbox.conf <<'END'
PrivateDevices=yes
ProtectSystem=strict
NoExecPaths=/
ExecPaths=/usr/bin /usr/lib
SystemCallFilter=@system-service
END
grep -v ^SupplementaryGroups= fallow-cold.conf >outsider.conf

udevadm settle
device_is '600 root'
dpkg --install fallowctl_* libfallow0_* libfallow-preload_*
device_is '660 fallow'
setpriv --reuid daemon --regid daemon --clear-groups fallowctl doctor | grep 'open to the group fallow'

serve plain fallow.conf
serve outsider fallow.conf outsider.conf
grep -qx resident outsider
serve member fallow.conf fallow-cold.conf
grep -qx cold member
serve hardened sandbox.conf fallow.conf fallow-cold.conf fallow-hardened.conf
grep -qx cold hardened

dpkg --purge fallowctl libfallow0 libfallow-preload
device_is '600 root'
set +x
echo 'every check has passed'
