/* SPDX-License-Identifier: MIT */
/* The linkage that the other public headers give their functions. */
#ifndef FALLOW_API_H
#define FALLOW_API_H

#ifdef __cplusplus
#define FALLOW_BEGIN extern "C" {
#define FALLOW_END }
#define FALLOW_API extern "C" __attribute__((visibility("default")))
#else
#define FALLOW_BEGIN
#define FALLOW_END
#define FALLOW_API extern __attribute__((visibility("default")))
#endif

/*
 * The library exports every inline function under its own name too, for foreign-function users.
 * Define FALLOW_NO_INLINE to call those, as a sanitizer's build may want to.
 */
#if defined(FALLOW_DEFINE_INLINES)
#define FALLOW_INLINE FALLOW_API
#elif defined(FALLOW_NO_INLINE) && defined(__clang__)
#define FALLOW_INLINE extern __inline__ __attribute__((__gnu_inline__, __noinline__))
#elif defined(FALLOW_NO_INLINE)
/* gcc refuses noinline here, but inlines nothing that it has not optimised. */
#define FALLOW_INLINE extern __inline__ __attribute__((__gnu_inline__, __optimize__("O0")))
#else
#define FALLOW_INLINE extern __inline__ __attribute__((__gnu_inline__, __always_inline__))
#endif

#endif
