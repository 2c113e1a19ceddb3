# SPDX-License-Identifier: MIT
# The malloc on musl. Where that is the system's C library, these are the plain targets. Elsewhere they
# build under $(BUILD)/musl with musl-gcc, and put the two libraries beside the others.
#
#   make musl
#   make test-musl [TESTS='COLLECTION:TEST...']

.PHONY: musl test-musl
ifeq ($(LIBC),musl)
musl: all
test-musl: test

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
.PHONY: install uninstall
install: all
	install -D -m 755 $(LIB_PRELOAD) "$(DESTDIR)$(LIBDIR)/.$(MALLOC_NAME).new"
	mv -f "$(DESTDIR)$(LIBDIR)/.$(MALLOC_NAME).new" "$(DESTDIR)$(LIBDIR)/$(MALLOC_NAME).so"
	install -m 644 $(LIB_MALLOC_STATIC) "$(DESTDIR)$(LIBDIR)"
uninstall:
	rm -f "$(DESTDIR)$(LIBDIR)/$(MALLOC_NAME).so" "$(DESTDIR)$(LIBDIR)/$(MALLOC_NAME).a"
else
MUSL_CC ?= musl-gcc
MUSL_BUILD := $(BUILD)/musl
LIB_MUSL := $(addprefix $(BUILD)/libfallow-malloc-musl,.so .a)

# musl-gcc sees only musl's headers. These others belong to no C library.
MUSL_HEADERS := $(MUSL_BUILD)/include
MUSL_BORROWED := linux asm asm-generic numa.h numaif.h sys/sdt.h sys/sdt-config.h
$(MUSL_HEADERS):
	@command -v $(firstword $(MUSL_CC)) >/dev/null || \
		{ echo "$(MUSL_CC) is not installed; Debian has it in musl-tools" >&2; exit 1; }
	@mkdir -p $@/sys
	@for name in $(MUSL_BORROWED); do \
		for from in /usr/include /usr/include/$$($(CC) -dumpmachine); do \
			[ ! -e $$from/$$name ] || ln -sfn $$from/$$name $@/$$name; \
		done; \
	done

MUSL_MAKE = $(MAKE) --no-print-directory BUILD=$(MUSL_BUILD) CC='$(MUSL_CC)' \
	HOST_HEADERS='-idirafter $(MUSL_HEADERS)' SANITIZE=

musl: | $(MUSL_HEADERS)
	@+$(MUSL_MAKE) all
	@cp -p --remove-destination $(LIB_MUSL:$(BUILD)/%=$(MUSL_BUILD)/%) $(BUILD)

$(LIB_MUSL): musl ;

test-musl: musl
	@+$(MUSL_MAKE) test
endif
