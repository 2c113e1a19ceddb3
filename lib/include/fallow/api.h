/* SPDX-License-Identifier: MIT */
/* The linkage that the other public headers give their functions. */
#ifndef FALLOW_API_H
#define FALLOW_API_H

#ifdef __cplusplus
#define FALLOW_API extern "C" __attribute__((visibility("default")))
#else
#define FALLOW_API extern __attribute__((visibility("default")))
#endif

#endif
