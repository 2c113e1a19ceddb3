# SPDX-License-Identifier: MIT
# Tests of fallowctl.

# The ELF reader and the advice are also tested directly, on input that no machine offers at will.
LINKAGE.fallowctl := none
$(TEST_BUILD)/fallowctl/elf: $(call objects,tools/fallowctl/launch/elf.c)
$(TEST_BUILD)/fallowctl/advice: $(call objects,tools/fallowctl/inspect/advice.c)
