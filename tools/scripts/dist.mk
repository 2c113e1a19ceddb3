# SPDX-License-Identifier: MIT
# Prepares a release.
#
#   make abi    records the public interface, which install:abi.sh then holds every build to
#   make dist   writes a tarball of the last commit

DIST_NAME := fallow-$(VERSION)

.PHONY: abi dist
abi: all
	@tools/scripts/abi.sh describe lib/include $(BUILD) >$(BUILD)/libfallow.abi
	@abidiff lib/libfallow.abi $(BUILD)/libfallow.abi || echo 'That is now recorded.'
	@cp $(BUILD)/libfallow.abi lib/libfallow.abi

dist:
	@mkdir -p $(BUILD)
	@git archive --prefix=$(DIST_NAME)/ --output=$(BUILD)/$(DIST_NAME).tar.gz HEAD
	@git diff --quiet HEAD || echo 'Changes that are not committed are left out.' >&2
	@echo 'Wrote $(BUILD)/$(DIST_NAME).tar.gz'
