# SPDX-License-Identifier: MIT
# Installs and uninstalls.
#
#   make install|uninstall [PREFIX=/usr/local] [DESTDIR=DIR] [BINDIR=|LIBDIR=|INCLUDEDIR=|MANDIR=DIR]

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
CMAKEDIR = $(LIBDIR)/cmake/Fallow
INSTALL ?= install
LDCONFIG ?= /sbin/ldconfig

PUBLIC_HEADERS := $(wildcard lib/include/fallow/*.h)
MAN_PAGES := $(wildcard Documentation/man/*.[1-9])
MAN_SECTIONS := 1 3 7
MAN_HEADERS := $(filter-out %/api.h %/fallow.h,$(PUBLIC_HEADERS))
LIB_RELEASE := libfallow.so.$(VERSION)
ARCHIVES := $(LIB_STATIC) $(LIB_MALLOC_STATIC)
MUSL_PRELOAD := $(BUILD)/libfallow-malloc-musl.so
MUSL_ARCHIVE := $(BUILD)/libfallow-malloc-musl.a
# musl, if `make musl` has been run or is being run. Its files are then brought up to date and installed.
WITH_MUSL := $(if $(wildcard $(MUSL_PRELOAD))$(filter musl,$(MAKECMDGOALS)),musl)
CMAKE_FILES := $(wildcard tools/packaging/cmake/*.cmake)

# A directory may have spaces in its name, so it is only ever handled by the shell, quoted.
shell_word = '$(subst ','\'',$(1))'
staged = $(call shell_word,$(DESTDIR)$(1))

# Each stops make unless its directory is absolute.
require_absolute = $(if $(filter /%,$(firstword $($(1)))),,$(error $(1) must be absolute: $($(1))))
check_directories = $(foreach name,BINDIR LIBDIR INCLUDEDIR MANDIR,$(call require_absolute,$(name)))

man_directory = $(call staged,$(MANDIR)/man$(subst .,,$(suffix $(1))))

# These take a header. Its page is also installed under the name of each function.
man_page = fallow-$(basename $(notdir $(1))).3
man_links = $(addsuffix .3,$(shell awk -f tools/scripts/man-page.awk -v names=1 $(1)))

define install_man_page
umask 022 && awk -f tools/scripts/man-page.awk $(1) >$(call man_directory,.3)/$(man_page)
$(foreach name,$(man_links),ln -sf $(man_page) $(call man_directory,.3)/$(name) &&) true

endef

# Relative, so that a staged or moved tree works.
INSTALLED_RPATH = '$$ORIGIN'/"$$(realpath --relative-to=$(call staged,$(BINDIR)) \
	$(call staged,$(LIBDIR)))"

# $(call pc_variable,NAME,DIRECTORY)
pc_variable = $(call shell_word,$(1)=$(subst $() ,\ ,$(2)))
below_prefix = $(subst ^,,$(subst ^$(PREFIX)/,$${prefix}/,^$(1)))
PC_LINES = $(call pc_variable,prefix,$(PREFIX)) \
	$(call pc_variable,libdir,$(call below_prefix,$(LIBDIR))) \
	$(call pc_variable,includedir,$(call below_prefix,$(INCLUDEDIR))) \
	'preload=$${libdir}/$(notdir $(LIB_PRELOAD))' \
	'preload_gc=$${libdir}/$(notdir $(LIB_GC))' \
	'' \
	'Name: Fallow' \
	'Description: The memory layer under a language runtime' \
	'Version: $(VERSION)' \
	'Cflags: -I$${includedir}' \
	'Libs: -L$${libdir} -lfallow' \
	'Libs.private: -pthread'

define install_cmake_file
umask 022 && VERSION=$(VERSION) INCLUDEDIR="$$(realpath --relative-to=$(call staged,$(LIBDIR)) \
	$(call staged,$(INCLUDEDIR)))" awk -f tools/scripts/fill-in.awk $(1) \
	>$(call staged,$(CMAKEDIR)/$(notdir $(1)))

endef

# $(call install_library,FILE,NAME): by renaming, since a program may be starting on the old one.
install_library = $(INSTALL) -m 755 $(1) $(call staged,$(LIBDIR)/.$(2).new) && \
	mv -f $(call staged,$(LIBDIR)/.$(2).new) $(call staged,$(LIBDIR)/$(2))

# $(call link_for_any_libc,DIRECTORY[,musl]), quoted for the shell.
link_for_any_libc = tools/scripts/libc-links.sh $(1) "$$($(CC) -dumpmachine)" $(2)

# fallowctl uses these links in the build too. The one for musl may lead nowhere.
all: $(BUILD)/fallow
$(BUILD)/fallow: tools/scripts/libc-links.sh
	$(call quiet,LN) $(call link_for_any_libc,$(BUILD),musl) && touch $@

# Only when the libraries went straight into a directory that the loader's cache covers.
refresh_loader_cache = $(if $(DESTDIR),, \
	if $(LDCONFIG) -NXv 2>/dev/null | cut -d: -f1 | grep -qxF $(call shell_word,$(LIBDIR)); \
	then $(LDCONFIG) || echo 'Run ldconfig as root to bring its cache up to date.' >&2; fi)

.PHONY: install uninstall
.SILENT: $(if $(filter 1,$(V)),FORCE,install uninstall)

# fallowctl is linked afresh, because the way from it to the libraries is known only now.
install: all $(WITH_MUSL)
	$(check_directories)
	umask 022 && mkdir -p $(call staged,$(BINDIR)) $(call staged,$(LIBDIR)) \
		$(call staged,$(PKGCONFIGDIR)) $(call staged,$(CMAKEDIR)) \
		$(call staged,$(INCLUDEDIR)/fallow) \
		$(foreach section,$(MAN_SECTIONS),$(call staged,$(MANDIR)/man$(section)))
	$(INSTALL) -m 644 $(PUBLIC_HEADERS) $(call staged,$(INCLUDEDIR)/fallow)
	$(INSTALL) -m 644 $(ARCHIVES) $(if $(WITH_MUSL),$(MUSL_ARCHIVE)) $(call staged,$(LIBDIR))
	$(call install_library,$(BUILD)/$(SONAME),$(LIB_RELEASE))
	ln -sf $(LIB_RELEASE) $(call staged,$(LIBDIR)/$(SONAME))
	ln -sf $(SONAME) $(call staged,$(LIBDIR)/$(notdir $(LIB_SHARED)))
	$(foreach file,$(LIB_PRELOAD) $(LIB_GC) $(WITH_DEMANGLE) $(if $(WITH_MUSL),$(MUSL_PRELOAD)), \
		$(call install_library,$(file),$(notdir $(file))) &&) true
	$(call link_for_any_libc,$(call staged,$(LIBDIR)),$(WITH_MUSL))
	$(call link_fallowctl,$(call staged,$(BINDIR)/fallowctl),$(INSTALLED_RPATH))
	chmod 755 $(call staged,$(BINDIR)/fallowctl)
	printf '%s\n' $(PC_LINES) >$(call staged,$(PKGCONFIGDIR)/fallow.pc)
	chmod 644 $(call staged,$(PKGCONFIGDIR)/fallow.pc)
	$(foreach file,$(CMAKE_FILES),$(call install_cmake_file,$(file)))
	$(foreach page,$(MAN_PAGES),$(INSTALL) -m 644 $(page) $(call man_directory,$(page)) &&) true
	awk -f tools/scripts/man-settings.awk Documentation/settings.md Documentation/man/fallow.7 \
		>$(call man_directory,.7)/fallow.7
	$(foreach header,$(MAN_HEADERS),$(call install_man_page,$(header)))
	$(refresh_loader_cache)
	echo 'Installed Fallow $(VERSION) under' $(call staged,$(PREFIX))

uninstall:
	$(check_directories)
	rm -f $(call staged,$(BINDIR)/fallowctl) $(call staged,$(PKGCONFIGDIR)/fallow.pc) \
		$(foreach file,$(LIB_RELEASE) $(SONAME) $(LIB_SHARED) $(ARCHIVES) $(LIB_PRELOAD) $(LIB_GC) \
			$(LIB_DEMANGLE) $(MUSL_PRELOAD) $(MUSL_ARCHIVE),$(call staged,$(LIBDIR)/$(notdir $(file)))) \
		$(foreach file,$(CMAKE_FILES),$(call staged,$(CMAKEDIR)/$(notdir $(file)))) \
		$(foreach file,$(PUBLIC_HEADERS),$(call staged,$(INCLUDEDIR)/fallow/$(notdir $(file)))) \
		$(foreach page,$(MAN_PAGES),$(call man_directory,$(page))/$(notdir $(page))) \
		$(foreach header,$(MAN_HEADERS), \
			$(foreach name,$(call man_page,$(header)) $(call man_links,$(header)), \
				$(call man_directory,.3)/$(name)))
	[ ! -d $(call staged,$(LIBDIR)/fallow) ] || \
		find $(call staged,$(LIBDIR)/fallow) \( -type l -o -type d -empty \) -delete
	for directory in $(call staged,$(INCLUDEDIR)/fallow) $(call staged,$(CMAKEDIR)) \
		$(call staged,$(LIBDIR)/cmake) $(call staged,$(PKGCONFIGDIR)) \
		$(foreach section,$(MAN_SECTIONS),$(call staged,$(MANDIR)/man$(section))); do \
		[ ! -d "$$directory" ] || [ -L "$$directory" ] || \
			rmdir --ignore-fail-on-non-empty "$$directory" || exit; \
	done
	$(refresh_loader_cache)
	echo 'Removed Fallow from' $(call staged,$(PREFIX))
