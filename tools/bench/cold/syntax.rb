# SPDX-License-Identifier: MIT
# Holds the parsed standard library and works on a few files: syntax.rb ONE-IN SECONDS.
require "rbconfig"
require_relative "phases"

HOT_FILES = %w[base64.rb shellwords.rb timeout.rb tsort.rb].freeze
Node = RubyVM::AbstractSyntaxTree::Node

# Reads every node.
def digest(node)
  node.children.grep(Node).sum(node.first_column + node.type.size) { |child| digest(child) }
end

$VERBOSE = nil
one_in = Integer(ARGV[0])
root = RbConfig::CONFIG["rubylibdir"]
files = Dir.glob("**/*.rb", base: root).sort
files = files.select.with_index { |name, i| (i % one_in).zero? || HOT_FILES.include?(name) }
trees = files.map { |name| RubyVM::AbstractSyntaxTree.parse_file(File.join(root, name)) }
hot = trees.select.with_index { |_, i| HOT_FILES.include?(files[i]) }
expected = trees.sum { |tree| digest(tree) }

report_serving(Float(ARGV[1])) { hot.each { |tree| digest(tree) }.size }
report_touches(trees.sample(TOUCHES, random: Random.new(1)), &:first_lineno)
abort "syntax.rb: the trees have changed" if report_scan { trees.sum { |tree| digest(tree) } } != expected
puts "#{trees.size} #{expected}"
$stdout.flush
exit!(0)
