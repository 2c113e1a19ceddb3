# SPDX-License-Identifier: MIT
# Writes, parses and totals ROUNDS batches of orders as JSON. Little outlives its batch.
require "json"

random = Random.new(1)
totals = Hash(String, Int64).new(0)
ARGV[0].to_i.times do
  text = Array.new(500) do |id|
    items = Array.new(1 + random.rand(6)) { {sku: "sku-#{random.rand(900)}", count: random.rand(9)} }
    {id: id, customer: "customer-#{random.rand(5000)}", items: items}
  end.to_json
  JSON.parse(text).as_a.each do |order|
    order["items"].as_a.each { |item| totals[item["sku"].as_s] += item["count"].as_i }
  end
end
puts "#{totals.size} #{totals.values.sum}"
