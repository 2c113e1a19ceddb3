# SPDX-License-Identifier: MIT
# What phases.py measures, for Ruby.
require "etc"

TOUCHES = 300
SIZE_GAP = 0.1
TOUCH_GAP = 0.002

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def report(metric, value)
  File.write(ENV.fetch("COMPARE_METRICS", "/dev/stdout"), "#{metric} #{value}\n", mode: "a")
end

def resident_mib
  File.read("/proc/self/statm").split[1].to_f * Etc.sysconf(Etc::SC_PAGESIZE) / 2**20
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

def report_touches(objects)
  times = objects.shuffle(random: Random.new(1)).map do |object|
    sleep(TOUCH_GAP)
    start = now
    yield object
    (now - start) * 1e6
  end.sort
  report("touch_p50_us", times[times.size / 2])
  report("touch_p99_us", times[times.size * 99 / 100])
end

def report_scan
  start = now
  yield.tap { report("scan_s", now - start) }
end
