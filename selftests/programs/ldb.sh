#!/bin/sh
# SPDX-License-Identifier: MIT
# Samba's ldb tools, which open their modules with RTLD_DEEPBIND, find the same on Fallow.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=16

job() {
	need ldbsearch
	awk 'BEGIN {
		for (i = 0; i < 5000; i++)
			printf "dn: cn=user%d,dc=example\ncn: user%d\nnote: %04000d\n\n", i, i, i
	}' >people.ldif
	(hosted ldbadd -H people.ldb people.ldif)
	(hosted ldbsearch -H people.ldb '(cn=user*)') >found
	grep -v '^# record' found | sort | cksum
}

modes_main
