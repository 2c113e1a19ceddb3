#!/bin/sh
# SPDX-License-Identifier: MIT
# pprof, memlab, readelf and Chromium read what Fallow writes.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/../tools/common.sh"

here=$SELFTEST_SOURCE/selftests/readers
readers=$SELFTEST_BUILD/cache/readers
export PATH="$PATH:$readers/go/bin" GOCACHE="$readers/go-cache" NODE_PATH="$readers/node_modules"

# top OPTION...: sets bytes and name from the first row. Nothing is left for pprof to symbolise.
top() {
	run go tool pprof -symbolize=none -top -unit=B "$@" profile
	assert_ended 0 ''
	read -r bytes _ _ _ _ name <<-END
		$(echo "$out" | sed -n '/flat%/{n;p;}')
	END
	bytes=${bytes%B}
}

pprof_shows_a_leak_in_c_at_the_top() {
	"$fallowctl" profile -o profile --interval 64K "$blocks" leak
	top
	assert_match 'File: blocks*Type: inuse_space*' "$out"
	assert_eq leak_records "$name"
	assert_near $((256 * MIB)) "$bytes"
	top -lines
	assert_match "leak_records *blocks.c:$(grep -n 'malloc(1000)' "$here/../tools/helpers/blocks.c" |
		cut -d: -f1)" "$name"
	top -sample_index=alloc_space
	assert_eq churn "$name"
	assert_near $((1024 * MIB)) "$bytes"
	top -sample_index=inuse_objects -unit=count
	assert_near $((256 * MIB / 1000)) "$bytes"
}

pprof_shows_a_leak_in_a_python_extension_at_the_top() {
	# shellcheck disable=SC2046 # A list of flags.
	cc -O2 -g -shared -fPIC $(/usr/bin/python3-config --includes) -o leaky.so -x c "$here/extension.c.in"
	"$fallowctl" profile -o profile --interval 64K /usr/bin/python3 -c 'import json, leaky
for number in range(65536):
    leaky.remember(4000)
    json.dumps([number] * 10)'
	top
	assert_eq remember "$name"
	assert_near $((65536 * 4000)) "$bytes"
}

pprof_shows_classes_and_a_runtimes_frames() {
	"$fallowctl" profile -o profile --interval 16K "$objects" samples
	top -tagfocus=class=cell -focus='^outer$' -show=keep_cells
	assert_near $((64 * MIB)) "$bytes"
}

memlab_finds_planted_objects() {
	"$objects" dump planted.heapsnapshot
	run node "$here/planted.js" planted.heapsnapshot
	assert_match '0 *1000 of 32 bytes, retaining 128, held by row' "$status $out"
}

readelf_lists_the_probes() {
	probes='cold_fault cold_probe collection_begin collection_end out_of_memory'
	assert_eq "$probes pager_fault pager_fill pause_begin phase_begin region_populate region_return" \
		"$(readelf -n "$SELFTEST_BUILD/libfallow.so" | grep -A1 'Provider: fallow$' |
			sed -n 's/.*Name: //p' | sort -u | xargs)"
}

render() {
	# As root it will not start with its sandbox.
	[ "$(id -u)" -ne 0 ] || set -- --no-sandbox "$@"
	chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
		--disable-background-networking --disable-component-update --user-data-dir=browser \
		--host-resolver-rules='MAP * ~NOTFOUND' "$@" "file://$PWD/profile.html" 2>errors
}

chromium_renders_the_report_with_pprofs_figures() {
	"$fallowctl" profile -o profile --interval 64K "$blocks" leak '<img src=x>'
	"$fallowctl" report profile
	render --dump-dom --window-size=1100,1000 --screenshot=report.png >dom
	top
	row=$(grep -m 1 '<summary>' dom)
	assert_match "*<summary><code>leak_records</code>*</details></td><td title=\"$bytes bytes\">2[0-9][0-9] MiB<*" "$row"
	grep -F "<dt>Live</dt><dd title=\"$(echo "$out" | sed -n 's/.* of \([0-9]*\)B total.*/\1/p') bytes\">" dom
	grep -F 'leak &lt;img src=x&gt;</code>' dom
	grep -E '<polyline class="resident" points="([0-9.]+,[0-9.]+ ){2,}"' dom
	grep -E '<div class="flame">.*all: 2[0-9][0-9] MiB' dom
	assert_match '*PNG*' "$(head -c 4 report.png | tail -c 3)"
}

page_on_finding_a_leak_works_as_written() {
	# shellcheck disable=SC2016 # They are Markdown's fences.
	sed -n '/^```sh$/,/^```$/{/^```/!p;}' "$SELFTEST_SOURCE/Documentation/finding-a-leak.md" >steps
	ln -s "$SELFTEST_SOURCE/Documentation" .
	# shellcheck disable=SC2016 # It is for the inner shell.
	run env "PATH=$SELFTEST_BUILD:$readers/python/bin:$PATH" "HOME=$PWD" PYTHONDONTWRITEBYTECODE=1 \
		sh -ec '. ./steps; rm "/tmp/perf-$master.map" "/tmp/perf-$worker.map"'
	assert_ended 0 '*wrote report.html*wrote growth.html'
	assert_match '*%  py::keep_receipt:*/shop.py*' "$out"
	assert_match '*keep_receipt*' "$(cat report.html)"
	assert_match '*open_session*' "$(cat growth.html)"
}

ktap_main \
	page_on_finding_a_leak_works_as_written \
	pprof_shows_a_leak_in_c_at_the_top \
	pprof_shows_a_leak_in_a_python_extension_at_the_top \
	pprof_shows_classes_and_a_runtimes_frames \
	memlab_finds_planted_objects \
	readelf_lists_the_probes \
	chromium_renders_the_report_with_pprofs_figures
