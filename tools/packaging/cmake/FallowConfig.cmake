# SPDX-License-Identifier: MIT
# What find_package(Fallow) reads. make install fills in the way from LIBDIR to INCLUDEDIR.
#
#   Fallow::fallow      libfallow.so
#   Fallow::static      libfallow.a
#   Fallow::malloc      libfallow-malloc.a, which also becomes the program's malloc
#   Fallow_PRELOAD      the path of libfallow-malloc.so
#   Fallow_PRELOAD_GC   the path of libfallow-gc.so

get_filename_component(_fallow_libdir "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_fallow_libdir "${_fallow_libdir}/../.." ABSOLUTE)
get_filename_component(_fallow_includedir [==[@INCLUDEDIR@]==] ABSOLUTE BASE_DIR "${_fallow_libdir}")

set(Fallow_PRELOAD "${_fallow_libdir}/libfallow-malloc.so")
set(Fallow_PRELOAD_GC "${_fallow_libdir}/libfallow-gc.so")

function(_fallow_import target kind file)
	add_library(${target} ${kind} IMPORTED)
	set_target_properties(${target} PROPERTIES
		IMPORTED_LOCATION "${_fallow_libdir}/${file}"
		INTERFACE_INCLUDE_DIRECTORIES "${_fallow_includedir}"
		${ARGN})
endfunction()

if(NOT TARGET Fallow::fallow)
	_fallow_import(Fallow::fallow SHARED libfallow.so.0 IMPORTED_SONAME libfallow.so.0)
	_fallow_import(Fallow::static STATIC libfallow.a INTERFACE_LINK_LIBRARIES -pthread)
	# The archive must be linked even if only the program's libraries call malloc.
	_fallow_import(Fallow::malloc STATIC libfallow-malloc.a INTERFACE_LINK_LIBRARIES -pthread
		INTERFACE_LINK_OPTIONS LINKER:--undefined=malloc)
endif()

unset(_fallow_libdir)
unset(_fallow_includedir)
