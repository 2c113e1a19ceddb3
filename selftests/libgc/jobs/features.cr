# SPDX-License-Identifier: MIT
# Fibers, threads, weak references and finalizers.
require "weak_ref"

class Tree
  class_property finalized = 0

  def initialize(depth : Int32)
    @name = "depth #{depth}"
    @children = Array(Tree).new(depth == 0 ? 0 : 2) { Tree.new(depth - 1) }
  end

  def weight : Int32
    @name.size + @children.sum(&.weight)
  end
end

class Handle
  def finalize
    Tree.finalized += 1
  end
end

weights = Channel(Int32).new
50.times do |index|
  spawn do
    tree = Tree.new(index % 10)
    3.times { Fiber.yield; Tree.new(6) }
    weights.send(tree.weight)
  end
end
puts "fibers: #{(0...50).sum { weights.receive }}"

results = Array.new(3, 0)
Array.new(3) { |index| Thread.new { results[index] = Tree.new(10 + index).weight } }.each(&.join)
puts "threads: #{results}"

kept = Array.new(1000) { Tree.new(1) }
references = kept.flat_map { |tree| [WeakRef.new(tree), WeakRef.new(Tree.new(1))] }
1000.times { Handle.new }
2.times { GC.collect }
puts "weak references: #{(1000..1100).includes?(references.count(&.value))} #{kept.sum(&.weight)}"
puts "finalizers: #{(900..1000).includes?(Tree.finalized)}"
