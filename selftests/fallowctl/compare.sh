#!/bin/sh
# SPDX-License-Identifier: MIT
# How fallowctl compare runs a command, and what it makes of the figures.
# shellcheck source=selftests/fallowctl/common.sh disable=SC2016 # Inner shells expand them.
. "$(dirname "$0")/common.sh"

# pair ARGUMENT...: compares subjects a and b, which set WHO to their name.
pair() {
	compare --subject a=glibc,WHO=a --subject b=fallow,WHO=b --subjects a,b "$@"
}

# row SUBJECT METRIC: prints the median, minimum and maximum in rows.json.
row() {
	json rows.json "' '.join(str(r[k]) for r in j for k in ('value', 'min', 'max')
		if (r['subject'], r['metric']) == ('$1', '$2'))"
}

# Makes ./replay, whose runs report the next line of the file named after their subject.
make_replay() {
	script replay '#!/bin/sh' 'head -n 1 "$WHO" >"$COMPARE_METRICS"' 'sed -i 1d "$WHO"'
}

rounds_are_interleaved_and_rotate() {
	pair --runs 3 sh -c 'printf $WHO >>log'
	assert_ended 0 ''
	assert_eq abbaab "$(cat log)"
}

default_is_five_rounds_after_an_untimed_one() {
	"$fallowctl" compare --subjects glibc sh -c 'printf . >>log'
	assert_eq ...... "$(cat log)"
}

untimed_run_is_not_counted() {
	need python3
	make_replay
	printf 'n %s\n' 100 1 >a
	WHO=a "$fallowctl" compare --runs 1 --subjects glibc --json rows.json ./replay
	assert_eq '1 1 1' "$(row glibc n)"
}

medians_ratios_and_spread_are_right() {
	need python3
	make_replay
	printf 'wall_s %s\n' 2 8 4 >a
	printf 'wall_s %s\n' 3 2 1 >b
	pair --runs 3 --json rows.json ./replay
	assert_ended 0 ''
	assert_match 'replay: median of 3 runs, and its ratio to a *' "$out"
	assert_match '*?a * 4.00 1.00x (0.50-2.00) *?b * 2.00 0.50x (0.25-1.50) *' "$out"
	assert_eq '4 2 8, 2 1 3' "$(row a wall_s), $(row b wall_s)"
}

even_count_takes_the_middle_of_two() {
	need python3
	make_replay
	printf 'n %s\n' 9 1 2 5 | tee a >b
	pair --runs 4 --json rows.json ./replay
	assert_eq '3.5 1 9' "$(row a n)"
}

metric_may_be_missing_or_zero() {
	need python3
	pair --json rows.json sh -c 'printf "\n zero\t0\nonly_$WHO 5\n" >>"$COMPARE_METRICS"'
	assert_ended 0 ''
	assert_match '*peak_rss_mib * zero * only_a * only_b?a *' "$out"
	assert_no_match '*nan*' "$out"
	assert_no_match '*inf*' "$out"
	assert_eq ', 5 5 5, 0 0 0' "$(row a only_b), $(row b only_b), $(row b zero)"
}

malformed_metric_is_an_error() {
	for line in lonely 'n fast' 'n 1 2' 'n nan' 'n 1e999'; do
		pair sh -c 'echo "$0" >"$COMPARE_METRICS"' "$line"
		assert_ended 1 "*on a, COMPARE_METRICS got '$line', which is not METRIC VALUE"
	done
}

wall_time_covers_the_run() {
	need python3
	compare --subjects glibc --json rows.json sleep 0.1
	assert_eq True "$(json rows.json 'j[0]["metric"] == "wall_s" and j[0]["value"] >= 0.1')"
}

peak_is_the_commands_and_not_the_warm_ups() {
	need python3
	compile toucher '#include <stdlib.h>
		#include <string.h>
		int main(void) { return *getenv("WHO") == 98 && !memset(malloc(40 << 20), 1, 40 << 20); }' \
		-fno-builtin
	pair --runs 2 --warm-up 96MiB --json rows.json ./toucher
	assert_eq '[0, 1]' "$(json rows.json '[int(r["max"] / 40) for r in j if "rss" in r["metric"]]')"
}

# Makes ./service: three processes that share 24 MiB and have 8 MiB each, and never end.
# With an argument, the first exits and leaves the two others as orphans.
make_service() {
	compile service '#include <stdlib.h>
		#include <string.h>
		#include <unistd.h>
		int main(int argc, char **argv)
		{
			memset(malloc(24 << 20), 1, 24 << 20);
			if (fork() && fork() && argc > 1)
				return 0;
			memset(malloc(8 << 20), 1, 8 << 20);
			pause();
		}' -fno-builtin
}

# eights METRIC: its value in rows.json, in units of 8 MiB.
eights() {
	json rows.json "[int(r['value'] / 8) for r in j if r['metric'] == '$1']"
}

idle_service_is_measured_as_a_whole_and_ended() {
	need python3
	make_service
	compare --subjects glibc --idle '100 MS' --json rows.json ./service
	assert_ended 0 ''
	assert_eq '[4] [6] [6]' "$(eights peak_rss_mib) $(eights peak_pss_mib) $(eights idle_pss_mib)"
	assert_no_match '*wall_s*' "$out"
	compare --subjects glibc --idle 100ms --no-pss --json rows.json ./service daemon
	assert_ended 0 ''
	assert_eq '[] [5]' "$(eights peak_pss_mib) $(eights idle_pss_mib)"
	assert_eq '' "$(find /proc/[0-9]*/exe -maxdepth 0 -lname "$PWD/service" 2>/dev/null || :)"
}

peak_between_samples_is_not_missed() {
	need python3
	compile spike '#include <stdlib.h>
		#include <string.h>
		#include <unistd.h>
		int main(void) { free(memset(malloc(40 << 20), 1, 40 << 20)); pause(); }' -fno-builtin
	compare --subjects glibc --idle 100ms --json rows.json ./spike
	assert_eq True "$(json rows.json '[39 < r["value"] < 44 for r in j if r["metric"] == "peak_pss_mib"][0]')"
	assert_eq '[0]' "$(eights idle_pss_mib)"
}

command_that_is_never_idle_is_an_error() {
	compare --subjects glibc --idle 1h true
	assert_ended 1 '*on glibc, true ended before it had been idle for 3600 s'
	compare --subjects glibc --idle 1h sh -c 'exit 3'
	assert_ended 1 '*on glibc, sh exited with status 3'
	compare --idle soon true
	assert_ended 2 "*--idle takes a time*'soon'*"
}

warm_up_touches_its_size() {
	need python3
	compare --subjects glibc --json rows.json \
		"$fallowctl" compare --runs 1 --subjects glibc --warm-up 0.0625g true
	assert_eq 1 "$(json rows.json 'int(j[2]["value"] / 64)')"
}

failed_run_stops_it_and_names_the_subject() {
	echo earlier >rows.json
	pair --runs 3 --json rows.json sh -c 'printf $WHO >>log; echo why >&2; [ $WHO = a ] || exit 3'
	assert_ended 1 'why*fallowctl compare: on b, sh exited with status 3'
	assert_eq 'ab earlier' "$(cat log) $(cat rows.json)"
	pair sh -c 'kill -KILL $$'
	assert_ended 1 '*on a, sh was killed by signal 9 (Killed)'
	pair no-such-command
	assert_ended 127 '*cannot run no-such-command*'
}

output_is_hidden_and_a_difference_is_reported() {
	pair sh -c 'echo hidden; echo $WHO'
	assert_ended 0 '*warning: the output on b differs from that on a, at line 2'
	assert_no_match '*hidden*' "$out"
	pair --same-output sh -c 'seq 100000; [ $WHO = a ] || echo more'
	assert_ended 1 'fallowctl compare: the output on b differs from that on a, at line 100001'
	pair --runs 2 --same-output seq 100000
	assert_ended 0 ''
}

unsteady_output_is_not_blamed_on_a_subject() {
	pair --runs 2 sh -c 'echo . >>log; cat log'
	assert_ended 0 'fallowctl compare: warning: the output varies from run to run even on a, at line 2'
}

command_reads_nothing_and_inherits_no_descriptor() {
	echo typed | "$fallowctl" compare --runs 1 --subjects glibc sh -c 'cat >>log; ls /proc/self/fd >fds'
	assert_eq '' "$(cat log)"
	assert_eq "$(sh -c 'ls /proc/self/fd')" "$(cat fds)"
}

ignored_sigchld_does_not_lose_the_runs() {
	env --ignore-signal=CHLD true || skip 'env cannot ignore a signal'
	run env --ignore-signal=CHLD "$fallowctl" compare --runs 1 --subjects glibc true
	assert_ended 0 ''
}

json_survives_any_name() {
	need python3
	compare --subjects glibc --json - \
		--name "$(printf 'a"\\\n\001\303\251\360\237\214\276|\377|\300\200|\355\240\200|\342')" true
	printf '%s\n' "$out" >rows.json
	assert_eq "['a\"\\\\\\n\\x01\\xe9\\U0001f33e', '?', '??', '???', '?']" \
		"$(json rows.json 'ascii(j[0]["workload"].replace("\ufffd", "?").split("|"))')"
	assert_eq 'workload subject metric value min max' "$(json rows.json '" ".join(j[0])')"
}

unwritable_json_fails_before_any_run() {
	pair --json missing/rows.json touch ran
	assert_ended 1 '*cannot write missing/rows.json: No such file or directory'
	pair --json . touch ran
	assert_ended 1 '*cannot write .: Is a directory'
	[ ! -e ran ] || fail 'the command ran'
	pair --json /dev/full true
	assert_ended 1 '*cannot write /dev/full: No space left on device'
}

narrow_terminal_gets_the_table_in_blocks() {
	need python3
	python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' sh -c \
		'stty cols 40; "$0" compare --runs 2 --warm-up 0 --no-pss --subjects glibc true' "$fallowctl" >shown
	assert_eq 3 "$(grep -c '^subject' shown)"
	assert_match '*round 2 of 2*' "$(cat shown)"
}

ktap_main \
	rounds_are_interleaved_and_rotate \
	default_is_five_rounds_after_an_untimed_one \
	untimed_run_is_not_counted \
	medians_ratios_and_spread_are_right \
	even_count_takes_the_middle_of_two \
	metric_may_be_missing_or_zero \
	malformed_metric_is_an_error \
	wall_time_covers_the_run \
	peak_is_the_commands_and_not_the_warm_ups \
	idle_service_is_measured_as_a_whole_and_ended \
	peak_between_samples_is_not_missed \
	command_that_is_never_idle_is_an_error \
	warm_up_touches_its_size \
	failed_run_stops_it_and_names_the_subject \
	output_is_hidden_and_a_difference_is_reported \
	unsteady_output_is_not_blamed_on_a_subject \
	command_reads_nothing_and_inherits_no_descriptor \
	ignored_sigchld_does_not_lose_the_runs \
	json_survives_any_name \
	unwritable_json_fails_before_any_run \
	narrow_terminal_gets_the_table_in_blocks
