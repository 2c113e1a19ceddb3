// SPDX-License-Identifier: MIT
// Follows the recipe for Rust. It uses each of the allocator's paths, and holds 32 MiB at its exit.

fn main() {
    for alignment in [1, 16, 32, 4096, 1 << 16] {
        let small = Layout::from_size_align(100, alignment).unwrap();
        let large = Layout::from_size_align(100_001, alignment).unwrap();
        unsafe {
            let dirty = std::alloc::alloc(small);
            assert_eq!(dirty as usize % alignment, 0);
            dirty.write_bytes(1, small.size());
            std::alloc::dealloc(dirty, small);

            let block = std::alloc::alloc_zeroed(small);
            assert_eq!(std::slice::from_raw_parts(block, small.size()), [0; 100]);
            block.write_bytes(7, small.size());
            let grown = std::alloc::realloc(block, small, large.size());
            assert_eq!(grown as usize % alignment, 0);
            let shrunk = std::alloc::realloc(grown, large, small.size());
            assert_eq!(shrunk as usize % alignment, 0);
            assert_eq!(std::slice::from_raw_parts(shrunk, small.size()), [7; 100]);
            std::alloc::dealloc(shrunk, small);
        }
    }
    std::mem::forget(vec![1u8; 32 << 20]);
}
