# SPDX-License-Identifier: MIT
# A Rack application that turns posted orders into a JSON report or an HTML page.

require "erb"
require "json"

page = ERB.new(<<~HTML.chomp)
  <ul><% orders.each do |order| %><li><%= order["customer"] %>: <%= order["total"] %></li><% end %></ul>
HTML

run(lambda do |env|
  orders = JSON.parse(env["rack.input"].read).map do |order|
    order.merge("total" => order["items"].sum { |item| item["cents"] })
  end
  if env["PATH_INFO"] == "/page"
    [200, { "content-type" => "text/html" }, [page.result_with_hash(orders: orders)]]
  else
    customers = orders.group_by { |order| order["customer"] }.transform_values do |own|
      own.map { |order| [order["id"], order["total"], order["note"].upcase] }
    end
    [200, { "content-type" => "application/json" }, [JSON.generate(customers)]]
  end
end)
