# SPDX-License-Identifier: MIT
# Keeps a graph of COUNT users, and serves REQUESTS for friends of friends from several fibers. One
# request in sixteen changes the graph.
class User
  getter name : String
  property friends = [] of User

  def initialize(@name)
  end
end

random = Random.new(1)
users = Array.new(ARGV[0].to_i) { |id| User.new("user-#{id}") }
users.each { |user| 6.times { user.friends << users.sample(random) } }

requests = Channel(Int32).new(64)
results = Channel(Int64).new
4.times do
  spawn do
    sum = 0_i64
    while id = requests.receive?
      names = users[id].friends.flat_map(&.friends).map { |other| "<li>#{other.name}</li>" }
      sum += names.join.bytesize
    end
    results.send(sum)
  end
end
ARGV[1].to_i.times do |number|
  users.sample(random).friends = Array.new(6) { users.sample(random) } if number % 16 == 0
  requests.send(random.rand(users.size))
end
requests.close
puts Array.new(4) { results.receive }.sum
