# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034 # run.sh reads what is set here.
# The guests: their kernels and their machines.

GUESTS='two-nodes four-nodes 6.1 6.1-thp-always 6.1-thp-never arm64-16k'

# guest_node NUMBER CPUS MEMORY: either of the last two may be empty.
guest_node() {
	[ -z "$3" ] || machine="$machine -object memory-backend-ram,id=node$1,size=$3"
	machine="$machine -numa node,nodeid=$1${2:+,cpus=$2}${3:+,memdev=node$1}"
}

# guest_distance NODE NODE DISTANCE
guest_distance() {
	machine="$machine -numa dist,src=$1,dst=$2,val=$3"
}

# guest_describe NAME: sets arch, kernel (a pattern for Debian's package), machine and huge_pages.
guest_describe() {
	arch=x86_64
	kernel='linux-image-6\.12\.[0-9].*[0-9]-cloud-amd64-unsigned'
	huge_pages=madvise
	case $1 in
	two-nodes)
		machine='-m 2G -smp 4,sockets=2,cores=2'
		guest_node 0 0-1 1G
		guest_node 1 2-3 1G
		;;
	four-nodes)
		# CPU 5 is an empty place in the last socket.
		machine='-m 1536M -smp 5,sockets=3,cores=2,maxcpus=6'
		guest_node 0 0-1 512M
		guest_node 1 2-3 512M
		guest_node 2 4-5 ''
		guest_node 3 '' 512M
		guest_distance 0 1 20
		guest_distance 0 2 30
		guest_distance 0 3 15
		guest_distance 1 2 15
		guest_distance 1 3 30
		guest_distance 2 3 40
		;;
	6.1 | 6.1-thp-always | 6.1-thp-never)
		kernel='linux-image-6\.1\.0-[0-9]*-cloud-amd64-unsigned'
		machine='-m 2G -smp 2'
		[ "$1" = 6.1 ] || huge_pages=${1##*-}
		;;
	arm64-16k)
		arch=aarch64
		kernel='linux-image-6\.12\.[0-9].*[0-9]-arm64-16k-unsigned'
		machine='-m 4G -smp 2'
		;;
	*) return 1 ;;
	esac
	guest_describe_arch
}

# Sets debian_arch, console and cross (the toolchain's prefix), and completes machine.
guest_describe_arch() {
	case $arch in
	x86_64)
		debian_arch=amd64
		console=ttyS0
		# qemu emulates "rep stosb" a byte at a time, and these features invite its use.
		machine="-cpu max,erms=off,fsrm=off,la57=off $machine"
		;;
	aarch64)
		debian_arch=arm64
		console=ttyAMA0
		# It has 16 KiB pages and no pointer authentication, which is slow to emulate.
		machine="-machine virt -cpu neoverse-n1 $machine"
		;;
	esac
	cross=
	[ "$arch" = "$(uname -m)" ] || cross=$arch-linux-gnu-
}
