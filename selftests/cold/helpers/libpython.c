// SPDX-License-Identifier: MIT
/* Passes for CPython 3.12. */
extern const unsigned long Py_Version;
const unsigned long Py_Version = 0x030c00f0;
