# SPDX-License-Identifier: MIT
# Takes many documents through threads, JSON, Marshal, a compaction and a fork.

require 'digest'
require 'json'

$stdout.sync = true

def show(label, text)
  puts "#{label} #{text.bytesize} #{Digest::SHA256.hexdigest(text)}"
end

writers = Array.new(4) do |part|
  Thread.new do
    Array.new(8000) do |number|
      body = "part #{part} line #{number}. " * (number % 90)
      { 'title' => "#{part}/#{number}", 'body' => body, 'marks' => (0..number % 30).to_a }
    end
  end
end
documents = writers.flat_map(&:value)

text = JSON.generate(documents)
show('json', text)
abort 'JSON changed the documents' unless JSON.parse(text) == documents

documents.select!.with_index { |_, index| index % 3 == 0 }
GC.respond_to?(:compact) ? GC.compact : GC.start

child = fork do
  copies = Marshal.load(Marshal.dump(documents))
  show('child', copies.map { |document| document['body'].upcase }.join)
end
abort 'the child failed' unless Process.wait2(child).last.success?

show('parent', documents.each_with_object(+'') { |document, all| all << document['body'] })
show('bignum', (7**200_000).to_s)
