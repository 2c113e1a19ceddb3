# SPDX-License-Identifier: MIT
# The libraries. Each that replaces malloc is whole, with all of Fallow's state and functions;
# lib/base/instance/ sees to it that a process uses one. libfallow-gc.so needs libfallow.so.

sources_in = $(foreach part,$(1),$(sort $(wildcard $(part)/*.c $(part)/*/*.c)))

ifeq ($(LIBC),glibc)
LIB_PARTS := lib/base lib/service numa lib/region lib/malloc lib/profile uffd lib/dump lib/cold \
	lib/refs lib/code lib/gc lib/heap lib/libgc/space lib/backtrace lib/store lib/snapshot
LIB_SOURCES := $(filter-out lib/base/port/musl%,$(call sources_in,$(LIB_PARTS)))
# Both preloads have these.
WRAPPER_SOURCES := $(wildcard lib/preload/*.c)
PRELOAD_SOURCES := $(wildcard lib/malloc/preload/*.c)
ARCHIVE_SOURCES := lib/malloc/preload/archive/plugins.c
FOLLOWER_SOURCES := lib/base/instance/follower.c
MALLOC_NAME := libfallow-malloc
else
# musl gets malloc, its pager and purging, and what fallowctl stat reads.
LIB_SOURCES := $(filter-out lib/base/port/glibc% lib/malloc/tune.c \
	$(addprefix uffd/,lazy.c tracker.c) lib/service/bare.c lib/service/outsider.c, \
	$(call sources_in,lib/base lib/service numa lib/region lib/malloc uffd)) \
	lib/dump/descriptor.c
WRAPPER_SOURCES := lib/preload/wrapper.c lib/preload/wrappers.c
PRELOAD_SOURCES := $(filter-out %/cold.c %/exec.c %/extras.c %/signals.c, \
	$(wildcard lib/malloc/preload/*.c)) lib/malloc/preload/musl/absent.c
ARCHIVE_SOURCES := lib/malloc/preload/musl/mount.c
MALLOC_NAME := libfallow-malloc-musl
endif

# In a static program a wrapper hides the function that it would call, so the archive has only those that
# have another way there. The C++ runtime's own operators serve, since they call malloc.
ARCHIVE_SOURCES += lib/malloc/preload/archive/exported.c
ARCHIVE_SOURCES += $(filter $(addprefix %/,standard.c extras.c absent.c wrapper.c wrappers.c fork.c \
	rebind.c),$(PRELOAD_SOURCES) $(WRAPPER_SOURCES))

LIB_OBJECTS := $(call objects,$(filter-out lib/malloc/preload/% lib/base/instance/%,$(LIB_SOURCES)))
PRELOAD_OBJECTS := $(call objects,$(PRELOAD_SOURCES))
WRAPPER_OBJECTS := $(call objects,$(WRAPPER_SOURCES))
ARCHIVE_OBJECTS := $(call objects,$(ARCHIVE_SOURCES))
GC_OBJECTS := $(call objects,$(wildcard lib/libgc/*.c))
# These start an instance: that of a shared library, and that of a program.
LIBRARY_START := $(call objects,$(addprefix lib/base/instance/,instance.c leader.c) $(FOLLOWER_SOURCES))
PROGRAM_START := $(call objects,$(addprefix lib/base/instance/,instance.c program.c))
# These keep no state, so libfallow-gc.so and the selftests have their own copies.
STATELESS_OBJECTS := $(call objects,$(addprefix lib/base/,kernel/clock.c kernel/syscall.c \
	loader/exports.c loader/libc.c))

LIB_SHARED := $(BUILD)/libfallow.so
LIB_STATIC := $(BUILD)/libfallow.a
LIB_PRELOAD := $(BUILD)/$(MALLOC_NAME).so
LIB_MALLOC_STATIC := $(BUILD)/$(MALLOC_NAME).a
LIB_GC := $(BUILD)/libfallow-gc.so

# Without -fno-builtin-malloc the compiler may turn the inside of calloc into a call to calloc.
# With a section for each function and variable, the linker can follow start.order.
# Optimising at link time would undo the work of ld -r.
LIB_FLAGS := -fPIC -ffunction-sections -fdata-sections -fvisibility=hidden -fno-plt \
	-fno-builtin-malloc -fno-lto -Wconversion
$(LIB_OBJECTS) $(WRAPPER_OBJECTS) $(ARCHIVE_OBJECTS) $(PROGRAM_START): PART_FLAGS := $(LIB_FLAGS)
# These run while the loader relocates, before ThreadSanitizer has started.
$(LIBRARY_START) $(call objects,lib/base/loader/exports.c lib/base/kernel/syscall.c): \
	PART_FLAGS := $(LIB_FLAGS) -fno-sanitize=thread
# bad_alloc unwinds through the C++ operators, and a program may replace those that others call.
$(PRELOAD_OBJECTS): PART_FLAGS := $(LIB_FLAGS) -fexceptions -fsemantic-interposition
# Handlers of memory exhaustion throw, and threads exit, through libgc's functions.
$(GC_OBJECTS): PART_FLAGS := $(LIB_FLAGS) -fexceptions

# One object of each instance, with its constructors in a table and with what every start touches together.
INSTANCE_SCRIPTS := lib/base/instance/tables.ld $(BUILD)/obj/order.ld
link_instance = $(call quiet,LD) $(LD) -r $(addprefix -T ,$(INSTANCE_SCRIPTS)) -o $@ $(filter %.o,$^)
$(BUILD)/obj/instance-library.o: $(LIBRARY_START) $(LIB_OBJECTS)
$(BUILD)/obj/instance-preload.o: $(LIBRARY_START) $(PRELOAD_OBJECTS) $(WRAPPER_OBJECTS) $(LIB_OBJECTS)
$(BUILD)/obj/instance-archive.o: $(PROGRAM_START) $(ARCHIVE_OBJECTS) $(LIB_OBJECTS)
$(addprefix $(BUILD)/obj/instance-,library.o preload.o archive.o): $(INSTANCE_SCRIPTS)
	$(link_instance)

$(BUILD)/obj/order.ld: lib/base/instance/order.awk lib/base/instance/start.order
	@mkdir -p $(@D)
	@awk -f $^ >$@

.PHONY: start-order
start-order: $(LIB_PRELOAD) $(BUILD)/bench/workloads/tiny
	$(PYTHON) -B tools/scripts/start-order.py $^ >$(BUILD)/start.order
	cp $(BUILD)/start.order lib/base/instance/

# now: lazy binding would enter the loader from inside malloc.
# nodelete: threads, fork handlers and destructors outlive dlclose().
# noseparate-code: two mappings fewer to make at every program's start.
# eh-frame-hdr: musl-gcc leaves it out, and exceptions need it.
SHARED_FLAGS := -shared -Wl,-z,now,-z,relro,-z,nodelete,-z,noseparate-code,--eh-frame-hdr \
	$(if $(SANITIZE),,-Xlinker -z -Xlinker defs)

# initfirst: the fork handlers registered first take their locks last, as an allocator's must.
# nostartfiles: they serve only a library that can be unloaded, and lie on pages that nothing else needs.
$(BUILD)/$(SONAME): $(BUILD)/obj/instance-library.o
$(LIB_PRELOAD): $(BUILD)/obj/instance-preload.o
$(BUILD)/$(SONAME) $(LIB_PRELOAD): lib/libfallow.map lib/base/instance/interposable.list
	$(call quiet,LD) $(CC) $(SHARED_FLAGS) -nostartfiles -Wl,-z,initfirst,-soname,$(@F) \
		-Wl,--version-script=$(filter %.map,$^),--dynamic-list=$(filter %.list,$^) \
		$(ALL_LDFLAGS) -o $@ $(filter %.o,$^)

$(LIB_SHARED): $(BUILD)/$(SONAME)
	$(call quiet,LN) ln -sf $(SONAME) $@

# One object, so that a program gets the constructors too and sees none of the inner names.
OBJCOPY ?= objcopy
archive_member = $(BUILD)/obj/$(patsubst lib%.a,%.o,$(@F))
$(LIB_STATIC): $(LIB_OBJECTS)
$(LIB_MALLOC_STATIC): $(BUILD)/obj/instance-archive.o
$(LIB_STATIC) $(LIB_MALLOC_STATIC):
	$(call quiet,AR) $(LD) -r -o $(archive_member) $^ && \
		$(OBJCOPY) --localize-hidden $(archive_member) && \
		rm -f $@ && $(AR) rcs $@ $(archive_member)

# Not under libgc's soname, or ldconfig would put it in libgc's place for every program.
# ThreadSanitizer would call the wrappers before it has started.
$(LIB_GC): $(GC_OBJECTS) $(if $(filter thread,$(SANITIZE)),,$(WRAPPER_OBJECTS)) \
		$(STATELESS_OBJECTS) $(call objects,lib/base/text/parse.c) $(LIB_SHARED)
	$(call quiet,LD) $(CC) $(SHARED_FLAGS) -Wl,-soname,$(@F),-rpath,'$$ORIGIN' \
		-Wl,-Bsymbolic-functions $(ALL_LDFLAGS) -o $@ $^

# libiberty comes only as an archive, and has a licence of its own. So its demangler of Rust's names is
# made into a library, which is opened when a profile has such names.
LIB_DEMANGLE := $(BUILD)/libfallow-demangle.so
$(LIB_DEMANGLE): $(FLAGS_STAMP)
	$(call quiet,LD) $(CC) $(SHARED_FLAGS) -Wl,-soname,$(@F),--undefined=rust_demangle \
		$(ALL_LDFLAGS) -s -o $@ -liberty

WITH_DEMANGLE := $(if $(CROSS_COMPILE)$(filter musl,$(LIBC)),,$(LIB_DEMANGLE))
all: $(WITH_DEMANGLE)
all: $(LIB_PRELOAD) $(LIB_MALLOC_STATIC) $(if $(filter glibc,$(LIBC)),$(LIB_SHARED) $(LIB_STATIC) $(LIB_GC))
