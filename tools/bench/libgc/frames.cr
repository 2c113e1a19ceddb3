# SPDX-License-Identifier: MIT
# Passes images of 1 to 8 MiB through a pipeline in which every step makes a new one.

def paint(size, seed)
  frame = Slice(UInt32).new(size)
  (0...size).step(64) { |index| frame[index] = (index &* seed).to_u32! }
  frame
end

def mirror(frame)
  mirrored = Slice(UInt32).new(frame.size)
  (0...frame.size).step(64) { |index| mirrored[frame.size - 64 - index] = frame[index] }
  mirrored
end

random = Random.new(1)
ARGV[0].to_i.times do |number|
  frame = paint((random.rand(7 * 4096) + 4096) * 64, number)
  raise "frame #{number} has changed" unless mirror(mirror(frame)) == frame
end
