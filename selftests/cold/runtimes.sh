# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# usage: runtimes.sh BUILD EVICTIONS
# Runs Node, Java, Ruby and Python with FALLOW_COLD=0s until they have evicted that many pages in all.
# Each must print what it does on glibc.
set -eu
preload=$(realpath "$1/libfallow-malloc.so")
least=$2
jobs=$(dirname "$0")/jobs
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# job NAME [SETTING...]
job() {
	name=$1
	shift
	case $name in
	node) env "$@" node "$jobs/churn.js" ;;
	g1) env "$@" java -XX:+UseG1GC -Xmx1g "$jobs/Churn.java" ;;
	serial) env "$@" java -XX:+UseSerialGC -Xmx1g "$jobs/Churn.java" ;;
	ruby) env "$@" ruby "$jobs/churn.rb" ;;
	python) env "$@" python3 "$jobs/churn.py" ;;
	esac
}

total=0
while [ "$total" -lt "$least" ]; do
	for runtime in node g1 serial ruby python; do
		[ -e "$scratch/$runtime" ] || job "$runtime" >"$scratch/$runtime"
		job "$runtime" LD_PRELOAD="$preload" FALLOW_COLD=0s FALLOW_STATS="$scratch/%p.json" >"$scratch/found"
		diff "$scratch/$runtime" "$scratch/found"
		evictions=$(sed -n 's/.*"cold_evicted_bytes": *\([0-9]*\).*/\1/p' "$scratch"/*.json |
			awk -v page="$(getconf PAGESIZE)" '{ sum += $1 } END { printf "%d", sum / page }')
		rm "$scratch"/*.json
		total=$((total + evictions))
		echo "# $runtime evicted $evictions pages, for $total in all"
		[ "$evictions" -gt 0 ]
	done
done
