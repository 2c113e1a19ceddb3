# SPDX-License-Identifier: MIT
# Debian packages, and the test of every way to install.
#
#   make deb          builds the packages from the files as they stand, into $(BUILD)/deb
#   make test-fresh   installs them, a tarball and a clone in a fresh Debian root; it needs root

.PHONY: deb test-fresh
deb:
	@tools/scripts/packages.sh deb
	@tools/packaging/deb.sh $(VERSION) $(BUILD)/deb

test-fresh: deb
	@tools/scripts/packages.sh fresh
	@SELFTEST_SOURCE="$$PWD" SELFTEST_BUILD=$(BUILD) selftests/install/fresh/root.sh
