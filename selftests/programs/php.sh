#!/bin/sh
# SPDX-License-Identifier: MIT
# PHP, which opens its modules with RTLD_DEEPBIND, computes the same on Fallow.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=32

job() {
	need php
	for module in dom mbstring pdo_sqlite; do
		php -m | grep -qix "$module" || skip "PHP has no $module module"
	done
	(hosted php "$jobs/catalogue.php")
	(hosted USE_ZEND_ALLOC=0 php "$jobs/catalogue.php")
}

modes_main
