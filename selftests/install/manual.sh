#!/bin/sh
# SPDX-License-Identifier: MIT
# The man pages render cleanly and cover the public interface.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

pages=prefix/share/man
headers=$SELFTEST_SOURCE/lib/include/fallow

pages_render_without_warnings() {
	need man groff
	install_here
	for page in "$pages"/man[17]/* "$pages"/man3/fallow-*; do
		run env LC_ALL=C MANWIDTH=80 man --warnings=w --local-file "$page"
		assert_eq '0 ' "$status $err"
		assert_match '*NAME*SYNOPSIS*DESCRIPTION*SEE ALSO*' "$out"
		assert_eq '' "$(echo "$out" | grep 'FALLOW_API\|FALLOW_INLINE')"
	done
}

every_public_function_has_an_installed_page() {
	install_here
	functions=$(sed -n 's/^\(FALLOW_[A-Z]* .*[ *]\)\{0,1\}\(fallow_[a-z_]*\)(.*/\2/p' \
		"$headers"/*.h)
	assert_match '*fallow_malloc*' "$functions"
	for function in $functions; do
		grep -q "$function(" "$pages/man3/$function.3" || fail "$function has none"
	done
}

every_public_field_is_described() {
	install_here
	fields=$(sed -n 's/^\t[a-z].*[ *]\([a-z_]*\);$/\1/p' "$headers/stats.h")
	assert_match 'size*' "$fields"
	for field in $fields; do
		grep -qw "$field" "$pages/man3/fallow_stats_read.3" || fail "$field is not described"
	done
}

every_setting_is_described() {
	install_here
	settings=$(grep -o '{ "FALLOW_[A-Z_]*"' "$SELFTEST_SOURCE/lib/base/settings.c" | cut -d'"' -f2)
	assert_match '*FALLOW_PAGER*' "$settings"
	for setting in $settings; do
		grep -qF "\\fB$setting\\fP (" "$pages/man7/fallow.7" || fail "$setting is not described"
	done
}

commented_macros_are_described() {
	install_here
	grep -q '^.SS FALLOW_SLOT(type, member)$' "$pages/man3/fallow-object.3"
	grep -qF 'Its value is (1 << 24).' "$pages/man3/fallow-refs.3"
}

ktap_main \
	pages_render_without_warnings \
	every_public_function_has_an_installed_page \
	every_public_field_is_described \
	every_setting_is_described \
	commented_macros_are_described
