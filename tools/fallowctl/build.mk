# SPDX-License-Identifier: MIT
# The fallowctl command. main.c picks a subcommand from commands/, and the other folders serve those:
# cli/ (options, messages, output), launch/ (starting programs), compare/, report/ and inspect/.

FALLOWCTL := $(BUILD)/fallowctl
FALLOWCTL_OBJECTS := $(call objects,$(wildcard tools/fallowctl/*.c tools/fallowctl/*/*.c))
$(FALLOWCTL_OBJECTS): PART_FLAGS := -Wconversion
FALLOWCTL_OBJECTS += $(call objects,lib/base/text/json.c lib/base/text/parse.c) $(STATELESS_OBJECTS)

# $(call link_fallowctl,OUTPUT,RPATH), both quoted for the shell.
# now: pages that lazy binding touches between fork and exec would count in a command's peak.
link_fallowctl = $(CC) $(ALL_LDFLAGS) -Wl,-z,now -Xlinker -rpath -Xlinker $(2) -o $(1) \
	$(FALLOWCTL_OBJECTS) $(LIB_SHARED)

$(FALLOWCTL): $(FALLOWCTL_OBJECTS) $(LIB_SHARED) | $(LIB_PRELOAD)
	$(call quiet,LD) $(call link_fallowctl,$@,'$$ORIGIN')

all: $(FALLOWCTL)
