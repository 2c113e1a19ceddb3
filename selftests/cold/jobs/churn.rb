# SPDX-License-Identifier: MIT
# Threads keep replacing records, and now and then run a program or read them all in a child.
def churn(seed)
  table = {}
  sum = 0
  30.times do |round|
    15_000.times do |i|
      seed = seed * 48_271 % 2_147_483_647
      old = table[seed % 200_000]
      sum = (sum * 31 + old[0].sum + old[3]) % 1_000_000_007 if old
      table[seed % 200_000] = ["n#{seed}" * 4, i, round, seed]
    end
    sum += Integer(`expr #{sum} % 97 + 1`)
    sum += Process.wait2(fork { exit!(table.sum { |_, entry| entry[0].sum } % 251) })[1].exitstatus if round % 10 == 9
    sleep 0.3
  end
  sum
end

p [1, 2].map { |seed| Thread.new { churn(seed) } }.map(&:value)
