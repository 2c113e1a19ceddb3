#!/bin/sh
# SPDX-License-Identifier: MIT
# Runs a musl program under $BENCH_MUSL_PRELOAD alone: it cannot load what a glibc subject preloads.
LD_PRELOAD=$BENCH_MUSL_PRELOAD exec "$@"
