# SPDX-License-Identifier: MIT
# Formats, parses, groups and marshals the lines of a web server's log: log_report.rb LINES.

count = Integer(ARGV.fetch(0))
lines = Array.new(count) do |number|
  path = "/shop/department-#{number % 89}/article-#{number * 7919 % 20_011}"
  "host-#{number % 251} GET #{path}?#{'tag=sale&' * (number % 9)} #{number % 4999}"
end

requests = lines.map do |line|
  host, verb, target, bytes = line.split
  path, query = target.split('?', 2)
  { host: host, verb: verb, path: path, query: query.split('&'), bytes: Integer(bytes) }
end

groups = Marshal.load(Marshal.dump(requests.group_by { |request| request[:path] }))
total = groups.sum { |_, group| group.sum { |request| request[:bytes] } }
abort 'log_report: the total is wrong' unless total == count.times.sum { |number| number % 4999 }
puts "#{groups.size} #{total}"
