# SPDX-License-Identifier: MIT
# Holds the parsed standard library and works on a few files: syntax.rb ONE-IN SECONDS.
# It measures as phases.py does.
require "etc"
require "rbconfig"

HOT_FILES = %w[base64.rb shellwords.rb timeout.rb tsort.rb].freeze
TOUCHES = 300
SIZE_GAP = 0.1
TOUCH_GAP = 0.002
Node = RubyVM::AbstractSyntaxTree::Node

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def report(metric, value)
  File.write(ENV.fetch("COMPARE_METRICS", "/dev/stdout"), "#{metric} #{value}\n", mode: "a")
end

def resident_mib
  File.read("/proc/self/statm").split[1].to_f * Etc.sysconf(Etc::SC_PAGESIZE) / 2**20
end

# Reads every node.
def digest(node)
  node.children.grep(Node).sum(node.first_column + node.type.size) { |child| digest(child) }
end

def serve(seconds)
  start = now
  done = 0
  sizes = []
  while (elapsed = now - start) < seconds
    done += yield
    sizes << resident_mib if elapsed >= sizes.size * SIZE_GAP
  end
  [elapsed * 1e9 / done, sizes.sum / sizes.size]
end

def report_serving(seconds, &step)
  report("settling_ns_per_op", serve(2 * seconds, &step).first)
  time_each, size = serve(seconds, &step)
  report("ns_per_op", time_each)
  report("idle_rss_mib", size)
end

def report_touches(nodes)
  times = nodes.shuffle(random: Random.new(1)).map do |node|
    sleep(TOUCH_GAP)
    start = now
    node.first_lineno
    (now - start) * 1e6
  end.sort
  report("touch_p50_us", times[times.size / 2])
  report("touch_p99_us", times[times.size * 99 / 100])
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
report_touches(trees.sample(TOUCHES, random: Random.new(1)))
start = now
abort "syntax.rb: the trees have changed" if trees.sum { |tree| digest(tree) } != expected
report("scan_s", now - start)
puts "#{trees.size} #{expected}"
$stdout.flush
exit!(0)
