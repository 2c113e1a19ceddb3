#!/bin/sh
# SPDX-License-Identifier: MIT
# git stores, packs on several threads, clones and verifies the same history on Fallow.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=24

export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.org GIT_AUTHOR_DATE='1700000000 +0000'
export GIT_COMMITTER_NAME=Test GIT_COMMITTER_EMAIL=test@example.org
export GIT_COMMITTER_DATE="$GIT_AUTHOR_DATE"
# A hook or a rebase that runs the tests would point these at its own repository.
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE

hosted_git() {
	(hosted git -c core.compression=1 -c pack.threads=4 "$@")
}

# write_revision NUMBER: each revision changes a few lines of a large file and of many small ones.
write_revision() {
	awk -v revision="$1" 'BEGIN {
		for (line = 0; line < 60000; line++) {
			text = "line " line " of revision " (line % 997 < revision ? line % 997 : 0)
			print text, text >"origin/large"
			if (line < 4000)
				print text >("origin/small-" int(line / 100))
		}
	}'
}

job() {
	need git
	hosted_git init -q -b main origin
	for revision in 1 2 3 4 5 6 7 8; do
		write_revision "$revision"
		hosted_git -C origin add .
		hosted_git -C origin commit -q -m "Revision $revision"
	done
	hosted_git -C origin repack -q -a -d -f --window=12
	hosted_git clone -q --no-local origin copy
	hosted_git -C copy fsck --full --strict
	hosted_git -C copy log --patch --stat
	hosted_git -C copy blame large >blamed
	cksum blamed
	cmp origin/large copy/large
}

modes_main
