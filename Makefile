# SPDX-License-Identifier: MIT
# Builds Fallow. Everything is written under $(BUILD).
#
#   make [CHECK=1] [SANITIZE=undefined|thread] [WERROR=1] [CC=clang] [BUILD=build/DIR]
#        [CROSS_COMPILE=aarch64-linux-gnu-]
#   make test | test-readers | test-vm | demo | bench SUITE=NAME [QUICK=1] | lint
#   make musl | test-musl [TESTS=...]
#   make deps | install | uninstall | dist | abi | soak | clean

VERSION := $(shell sed -n 's/.*define FALLOW_VERSION "\(.*\)"/\1/p' lib/include/fallow/version.h)
SONAME := libfallow.so.0

BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

ifneq ($(CROSS_COMPILE),)
CC := $(CROSS_COMPILE)gcc
CXX := $(CROSS_COMPILE)g++
LD := $(CROSS_COMPILE)ld
AR := $(CROSS_COMPILE)ar
OBJCOPY := $(CROSS_COMPILE)objcopy
# <sys/sdt.h> serves every architecture, but Debian installs it for one.
HOST_HEADERS := -idirafter /usr/include/$(shell cc -dumpmachine)
endif

# Of the C libraries for Linux, only musl has no macro to say what it is.
LIBC := $(if $(filter __GLIBC__,$(shell echo __GLIBC__ | \
	$(CC) $(CPPFLAGS) -E -P -include limits.h - 2>/dev/null)),musl,glibc)

WARNINGS := -Wall -Wextra -Wshadow -Wundef -Wformat=2 -Wvla -Wwrite-strings -Wpointer-arith \
	$(if $(filter 1,$(WERROR)),-Werror)
C_WARNINGS := $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)

ALL_CPPFLAGS := -D_GNU_SOURCE -DFALLOW_CHECKED=$(if $(filter 1,$(CHECK)),1,0) \
	-Ilib/include -iquote lib -iquote . $(HOST_HEADERS) $(CPPFLAGS)
ALL_CFLAGS := -std=gnu11 -pthread $(C_WARNINGS) $(SANITIZER) $(CFLAGS)
ALL_CXXFLAGS := -std=gnu++17 -pthread $(WARNINGS) $(SANITIZER) $(CXXFLAGS)
ALL_LDFLAGS := -pthread $(SANITIZER) $(LDFLAGS)

quiet = $(if $(filter 1,$(V)),,@printf '  %-5s %s\n' $(1) $@;)

.PHONY: all deps clean
.DELETE_ON_ERROR:
all:

# Rewritten whenever the compiler or its flags change, so that objects never mix two builds.
FLAGS_STAMP := $(BUILD)/flags
flags := $(subst ','\'',$(CC) $(CXX) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_CXXFLAGS) $(ALL_LDFLAGS))
$(FLAGS_STAMP): FORCE
	@mkdir -p $(@D)
	@echo '$(flags)' | cmp -s - $@ || echo '$(flags)' >$@
.PHONY: FORCE

# A part adds flags of its own by setting PART_FLAGS on its objects.
$(BUILD)/obj/%.o: %.c $(FLAGS_STAMP)
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(PART_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.o: %.cc $(FLAGS_STAMP)
	@mkdir -p $(@D)
	$(call quiet,CXX) $(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) $(PART_FLAGS) -MMD -MP -c -o $@ $<

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

include lib/build.mk lib/musl.mk
ifeq ($(LIBC),glibc)
include $(wildcard tools/*/build.mk selftests/build.mk selftests/vm/build.mk tools/scripts/*.mk)
else
include selftests/build.mk tools/bench/workloads.mk
endif

# Installs the packages that the build needs and this machine lacks.
deps:
	@tools/scripts/packages.sh build

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
