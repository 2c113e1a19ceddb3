// SPDX-License-Identifier: MIT
// Draws, and measures, a recursive figure.
real total = 0;

void branch(pair start, pair step, int depth) {
  path twig = start..(start + step / 2 + (step.y, -step.x) / 8)..(start + step);

  draw(twig, rgb(depth / 12, 0.4, 0.2) + linewidth(depth / 4));
  total += arclength(twig);
  for (int turn : depth > 0 ? new int[] {-25, 20} : new int[])
    branch(start + step, 0.75 * (rotate(turn) * step), depth - 1);
}

branch((0, 0), (0, 100), 11);
write(total);
