# SPDX-License-Identifier: MIT
# Holds the table of customers that records.js does, and reads a few: records.rb RECORDS SECONDS.
require_relative "phases"

HOT_RECORDS = 200
CITIES = %w[Aarhus Bologna Cork Dresden Evora Faro Ghent Haarlem].freeze
Order = Struct.new(:item, :count)
Customer = Struct.new(:id, :name, :email, :city, :orders) do
  def digest
    orders.sum(id + email.getbyte(10) + name.size + city.size) { |order| order.item * order.count }
  end
end

$seed = 1
def below(bound) = ($seed = $seed * 48_271 % 2_147_483_647) % bound

def make_customer(id)
  name = "customer-#{below(1_000_000)}"
  orders = Array.new(1 + below(4)) { Order.new(below(5000), 1 + below(9)) }
  Customer.new(id, name, "#{name}@example.org", CITIES[below(8)], orders)
end

count = Integer(ARGV[0])
table = Array.new(count) { |id| make_customer(id) }
hot, strays = [HOT_RECORDS, TOUCHES].map { |length| Array.new(length) { table[below(count)] } }
expected = table.sum(&:digest)

report_serving(Float(ARGV[1])) { hot.each(&:digest).size }
report_touches(strays, &:frozen?)
start = now
Process.wait(fork { exec("/bin/true", unsetenv_others: true) })
report("fork_ms", (now - start) * 1000)
report("forked_rss_mib", resident_mib)
abort "records.rb: the table has changed" if report_scan { table.sum(&:digest) } != expected
puts "#{count} #{expected}"
$stdout.flush
exit!(0)
