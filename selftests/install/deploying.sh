#!/bin/sh
# SPDX-License-Identifier: MIT
# The recipes on the page about deploying work, as far as they can without a service manager, a
# container engine or a cluster.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=selftests/install/recipes.sh
. "$(dirname "$0")/recipes.sh"

programs=$SELFTEST_SOURCE/selftests/install/programs
python=/usr/bin/python3
probe=$SELFTEST_SOURCE/selftests/programs/python/allocator.py
unset PYTHONMALLOC

# holds_32_mib COMMAND...: on Fallow, at its exit.
holds_32_mib() {
	rm -f stats
	run env FALLOW_STATS=stats "$@"
	assert_eq '0 ' "$status $err"
	grep -q '"live_bytes": *[0-9]\{8\}' stats || fail 'Fallow did not hold its memory'
}

# serves_python FILE: with the variables in it. This machine may have no cold pages to give.
serves_python() {
	printf '%s\n' "$python" "$probe" | cat "$1" - >words
	run xargs -a words -d '\n' env
	assert_eq '0 fallow' "$status $out"
	assert_no_match '*ignor*' "$err"
}

systemd_accepts_the_settings() {
	need systemd-analyze "$python"
	printf '%s\n' '[Service]' 'ExecStart=/bin/true' 'SystemCallFilter=@system-service' >my.service
	mkdir my.service.d
	(cd my.service.d && recipe fallow.conf fallow-cold.conf fallow-hardened.conf)
	run systemd-analyze verify --man=no ./my.service
	assert_eq 0 "$status"
	assert_no_match '*my.service*' "$out$err"
	echo 'Misspelt=yes' >>my.service.d/fallow.conf
	assert_match '*Misspelt*' "$(systemd-analyze verify --man=no ./my.service 2>&1)"

	sed -n 's/^Environment=//p' my.service.d/* >variables
	echo "LD_LIBRARY_PATH=$SELFTEST_BUILD" >>variables
	serves_python variables
}

# build_image DOCKERFILE: does its COPY in ./image, and writes its ENV to ./variables.
build_image() {
	recipe "$1"
	while read -r instruction first second; do
		case $instruction in
		COPY) mkdir -p "image$second" && cp "$SELFTEST_BUILD/$first" "image$second" ;;
		ENV) echo "$first" | sed "s|=/|=$PWD/image/|" >>variables ;;
		'#' | FROM) ;;
		*) fail "this test cannot follow $instruction" ;;
		esac
	done <"$1"
}

docker_image_has_all_that_it_needs() {
	need "$python"
	build_image Dockerfile
	serves_python variables
	sed -n '/^docker run/,/^```/p' "$deploying" | grep -o 'FALLOW_[^ ]*' >>variables
	serves_python variables
}

alpine_image_has_all_that_it_needs() {
	need musl-gcc
	[ -e "$SELFTEST_BUILD/libfallow-malloc-musl.so" ] || skip 'make musl has not been run'
	build_image Dockerfile.alpine
	musl-gcc -o service "$programs/service.c"
	holds_32_mib "$(cat variables)" ./service
}

kubernetes_pod_has_all_that_it_needs() {
	need "$python"
	build_image Dockerfile
	recipe pod.yaml cold.yaml
	"$python" "$programs/pod.py" pod.yaml >variables
	serves_python variables
	"$python" "$programs/pod.py" pod.yaml cold.yaml >variables
	grep -q FALLOW_COLD variables
	serves_python variables
}

rust_allocates_from_fallow() {
	need rustc
	minor=$(rustc --version | cut -d. -f2)
	[ "$minor" -ge 82 ] || skip 'rustc is older than 1.82'
	recipe main.rs
	cat "$programs/allocations.rs" >>main.rs
	rustc --edition 2021 --deny warnings -L "$SELFTEST_BUILD" main.rs
	holds_32_mib LD_LIBRARY_PATH="$SELFTEST_BUILD" ./main
}

cmake_project_builds_against_a_moved_tree() {
	need cmake
	in_source install "PREFIX=$PWD/prefix" "INCLUDEDIR=$PWD/prefix/my & headers"
	mv prefix 'my apps'
	cmake_project project
	cat >>project/CMakeLists.txt <<-'END'
		find_package(Fallow 0.0.1...<1 REQUIRED)
		add_executable(archived runtime.c)
		target_link_libraries(archived PRIVATE Fallow::static)
		file(WRITE ${CMAKE_BINARY_DIR}/preloads "${Fallow_PRELOAD}\n${Fallow_PRELOAD_GC}\n")
		foreach(version 0.999 1 0.0.1...0.0.2)
			find_package(Fallow ${version} QUIET)
			if(Fallow_FOUND)
				message(FATAL_ERROR "it passes for ${version}")
			endif()
		endforeach()
	END
	cmake -S project -B out "-DCMAKE_PREFIX_PATH=$PWD/my apps"
	cmake --build out
	assert_eq "$(realpath -e 'my apps/lib/libfallow-malloc.so' 'my apps/lib/libfallow-gc.so')" \
		"$(cat out/preloads)"
	version=$(out/runtime)
	assert_eq "$("$SELFTEST_BUILD/fallowctl" --version)" "fallowctl $version"
	rm -r 'my apps'
	assert_eq "$version" "$(out/archived)"
	holds_32_mib out/service
}

ktap_main \
	systemd_accepts_the_settings \
	docker_image_has_all_that_it_needs \
	alpine_image_has_all_that_it_needs \
	kubernetes_pod_has_all_that_it_needs \
	rust_allocates_from_fallow \
	cmake_project_builds_against_a_moved_tree
