# SPDX-License-Identifier: MIT
# Builds for the guests and runs selftests in them. Another architecture's build goes to
# $(BUILD)/ARCHITECTURE.
#
#   make test-vm [GUESTS='NAME...'] [COLLECTIONS='NAME...' | TESTS='COLLECTION:TEST...']

VM_TABLE = $(shell selftests/vm/run.sh -l)
GUESTS ?= $(foreach entry,$(VM_TABLE),$(firstword $(subst :, ,$(entry))))
VM_ARCHES = $(sort $(foreach g,$(GUESTS),$(patsubst $(g):%,%,$(filter $(g):%,$(VM_TABLE)))))

ifeq ($(TESTS)$(origin COLLECTIONS),file)
VM_COLLECTIONS := $(filter malloc pager numa cgroup code snapshot cold,$(ALL_COLLECTIONS))
else
VM_COLLECTIONS := $(COLLECTIONS)
endif

# Takes an architecture.
vm_build_flags = COLLECTIONS='$(VM_COLLECTIONS)' \
	$(if $(filter $(1),$(shell uname -m)),,BUILD=$(BUILD)/$(1) CROSS_COMPILE=$(1)-linux-gnu-)

.PHONY: test-vm
test-vm:
	@tools/scripts/packages.sh vm
	@+$(foreach arch,$(VM_ARCHES),$(MAKE) --no-print-directory $(call vm_build_flags,$(arch)) \
		$(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) selftests &&) true
	@selftests/vm/run.sh -b $(BUILD) $(GUESTS:%=-g %) \
		$(if $(TESTS),$(TESTS:%=-t '%'),$(VM_COLLECTIONS:%=-c %))
