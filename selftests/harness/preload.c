// SPDX-License-Identifier: MIT
/* Linking this in makes the harness start a program's tests with Fallow's malloc preloaded. */
const char harness_preload[] = "libfallow-malloc.so";
