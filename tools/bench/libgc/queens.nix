# SPDX-License-Identifier: MIT
# Counts the placements of queens by depth-first search: calls, thunks and short lists that die young.
{ size }:
with builtins;
let
  columns = genList (column: column) size;
  attacks = row: column: queen:
    queen.column == column || queen.row - queen.column == row - column
    || queen.row + queen.column == row + column;
  count = row: queens:
    if row == size then 1
    else foldl' (sum: column: sum + count (row + 1) ([ { inherit row column; } ] ++ queens)) 0
      (filter (column: !any (attacks row column) queens) columns);
in
count 0 [ ]
