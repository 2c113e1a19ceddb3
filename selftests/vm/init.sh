#!/bin/sh
# SPDX-License-Identifier: MIT
# A guest's first process: mounts what the tests need, runs /job, and powers off. Any failure here
# ends it, which panics the kernel.
set -e

/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /tmp
ln -s /proc/self/fd /dev/fd
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo '+memory +cpuset' >/sys/fs/cgroup/cgroup.subtree_control
# The kernel rewrites its page allocator when the first cpuset comes and when the last one goes.
# Under qemu 7.2 a CPU that is allocating meanwhile can keep the temporary breakpoint, and panics.
mkdir /sys/fs/cgroup/keeper
stty -opost

dmesg -c >/dev/null
echo "# Linux $(uname -rm), $(nproc) CPUs, nodes $(cat /sys/devices/system/node/online)," \
	"huge pages $(sed 's/.*\[\(.*\)\].*/\1/' /sys/kernel/mm/transparent_hugepage/enabled)"
cd /fallow
sh /job || dmesg -r | sed -n 's/^<[0-3]>/# /p' | tail -n 20
# Setting the terminal waits for its output to drain.
stty -opost
poweroff -f
