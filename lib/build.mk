# SPDX-License-Identifier: MIT
# The libraries. All state lives in libfallow; a preload holds entry points and fast paths.

# What every start touches comes first, so that it shares page faults.
LIB_PARTS := lib/base lib/service numa lib/region lib/malloc lib/profile uffd lib/dump lib/cold \
	lib/refs lib/code lib/gc lib/heap lib/libgc/space lib/backtrace lib/store lib/snapshot
LIB_OBJECTS := $(call objects,$(filter-out lib/malloc/preload/%, \
	$(foreach part,$(LIB_PARTS),$(sort $(wildcard $(part)/*.c $(part)/*/*.c)))))
PRELOAD_OBJECTS := $(call objects,$(wildcard lib/malloc/preload/*.c))
# Both preloads have these.
WRAPPER_OBJECTS := $(call objects,$(wildcard lib/preload/*.c))
GC_OBJECTS := $(call objects,$(wildcard lib/libgc/*.c))
# These keep no state, so the preloads and the selftests have their own copies.
STATELESS_OBJECTS := $(call objects,$(addprefix lib/base/,kernel/clock.c kernel/syscall.c \
	loader/exports.c loader/libc.c))

LIB_SHARED := $(BUILD)/libfallow.so
LIB_STATIC := $(BUILD)/libfallow.a
LIB_PRELOAD := $(BUILD)/libfallow-malloc.so
LIB_GC := $(BUILD)/libfallow-gc.so

# Without -fno-builtin-malloc the compiler may turn the inside of calloc into a call to calloc.
# With -fdata-sections the linker can sort small variables onto the same few pages.
LIB_FLAGS := -fPIC -fdata-sections -fvisibility=hidden -fno-plt -fno-builtin-malloc -Wconversion
$(LIB_OBJECTS) $(WRAPPER_OBJECTS): PART_FLAGS := $(LIB_FLAGS)
# bad_alloc unwinds through the C++ operators, and a program may replace those that others call.
$(PRELOAD_OBJECTS): PART_FLAGS := $(LIB_FLAGS) -fexceptions -fsemantic-interposition
# Handlers of memory exhaustion throw, and threads exit, through libgc's functions.
$(GC_OBJECTS): PART_FLAGS := $(LIB_FLAGS) -fexceptions

# now: lazy binding would enter the loader from inside malloc.
# nodelete: threads, fork handlers and destructors outlive dlclose().
# noseparate-code: two mappings fewer to make at every program's start.
SHARED_FLAGS := -shared -Wl,-z,now,-z,relro,-z,nodelete,-z,noseparate-code \
	$(if $(SANITIZE),,-Xlinker -z -Xlinker defs)

# initfirst: the fork handlers registered first take their locks last, as an allocator's must.
$(BUILD)/$(SONAME): $(LIB_OBJECTS) lib/libfallow.map
	$(call quiet,LD) $(CC) $(SHARED_FLAGS) -Wl,-z,initfirst,-soname,$(SONAME) \
		-Wl,-Bsymbolic-functions,--sort-section=alignment,--version-script=lib/libfallow.map \
		$(ALL_LDFLAGS) -o $@ $(LIB_OBJECTS)

$(LIB_SHARED): $(BUILD)/$(SONAME)
	$(call quiet,LN) ln -sf $(SONAME) $@

# One object, so that a program gets the constructor too and sees none of the inner names.
OBJCOPY ?= objcopy
$(LIB_STATIC): $(LIB_OBJECTS)
	$(call quiet,AR) $(LD) -r -o $(BUILD)/obj/fallow.o $^ && \
		$(OBJCOPY) --localize-hidden $(BUILD)/obj/fallow.o && \
		rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/fallow.o

$(LIB_PRELOAD): $(PRELOAD_OBJECTS) $(WRAPPER_OBJECTS) $(STATELESS_OBJECTS) $(LIB_SHARED)
	$(call quiet,LD) $(CC) $(SHARED_FLAGS) -Wl,-soname,$(@F),-rpath,'$$ORIGIN' \
		$(ALL_LDFLAGS) -o $@ $^

# Not under libgc's soname, or ldconfig would put it in libgc's place for every program.
# ThreadSanitizer would call the wrappers before it has started.
$(LIB_GC): $(GC_OBJECTS) $(if $(filter thread,$(SANITIZE)),,$(WRAPPER_OBJECTS)) \
		$(STATELESS_OBJECTS) $(call objects,lib/base/text/parse.c) $(LIB_SHARED)
	$(call quiet,LD) $(CC) $(SHARED_FLAGS) -Wl,-soname,$(@F),-rpath,'$$ORIGIN' \
		-Wl,-Bsymbolic-functions $(ALL_LDFLAGS) -o $@ $^

all: $(LIB_SHARED) $(LIB_STATIC) $(LIB_PRELOAD) $(LIB_GC)
