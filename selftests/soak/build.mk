# SPDX-License-Identifier: MIT
# Every part at once, in one process. `make test` runs it for a few seconds.
#
#   make soak [SOAK_SECONDS=N] [SOAK_VARIANTS='uffd_root thread_user off_user'] [SOAK_CASE='concurrent*']

LINKAGE.soak := soak
link_with.soak = $(call objects,selftests/harness/preload.c selftests/code/support/emit.c) $(LIB_SHARED)

SOAK_SECONDS ?= 1200
SOAK_CASE ?= everything*
SOAK_VARIANTS ?= $(if $(filter 0,$(shell id -u)),uffd_root,uffd_user) thread_user off_user

.PHONY: soak $(SOAK_VARIANTS:%=soak-%)
soak:
	@tools/scripts/packages.sh build
	@$(MAKE) --no-print-directory COLLECTIONS=soak selftests
	@$(MAKE) --no-print-directory --keep-going --output-sync $(SOAK_VARIANTS:%=soak-%)

$(SOAK_VARIANTS:%=soak-%): soak-%:
	@SELFTEST_SECONDS=$(SOAK_SECONDS) $(TEST_BUILD)/soak/everything -v $* -t '$(SOAK_CASE)'
