// SPDX-License-Identifier: MIT
// Holds a table of customers and reads a few: records.js RECORDS SECONDS.
// It measures as phases.py does, and Records.java holds the same table.
"use strict";
const { execFileSync } = require("child_process");
const fs = require("fs");

const HOT_RECORDS = 200;
const ROUNDS = 100;
const TOUCHES = 300;
const SIZE_GAP = 100;
const TOUCH_GAP = 2;
const CITIES = ["Aarhus", "Bologna", "Cork", "Dresden", "Evora", "Faro", "Ghent", "Haarlem"];

let seed = 1;

function below(bound) {
  seed = (seed * 48271) % 2147483647;
  return seed % bound;
}

function makeRecord(id) {
  const name = `customer-${below(1000000)}`;
  const orders = Array.from({ length: 1 + below(4) }, () => ({ item: below(5000), count: 1 + below(9) }));
  // As a service gets it. Its strings are then flat, so that reading them changes nothing.
  return JSON.parse(JSON.stringify({ id, name, email: `${name}@example.org`, city: CITIES[below(8)], orders }));
}

function digest(record) {
  let sum = record.id + record.email.charCodeAt(10) + record.name.length + record.city.length;
  for (const order of record.orders) sum += order.item * order.count;
  return sum;
}

function report(metric, value) {
  fs.appendFileSync(process.env.COMPARE_METRICS ?? "/dev/stdout", `${metric} ${value}\n`);
}

// It returns to the event loop now and then, where the collector does some of its work.
async function serve(seconds, step) {
  const start = performance.now();
  const sizes = [];
  let done = 0;
  while (performance.now() - start < seconds * 1000) {
    sizes.push(process.memoryUsage.rss() / 2 ** 20);
    while (performance.now() - start < sizes.length * SIZE_GAP) done += step();
    await new Promise(setImmediate);
  }
  return [((performance.now() - start) * 1e6) / done, sizes.reduce((a, b) => a + b) / sizes.length];
}

async function reportTouches(records) {
  const times = [];
  for (const record of records) {
    await new Promise((resolve) => setTimeout(resolve, TOUCH_GAP));
    const start = performance.now();
    if (record.id < 0) throw new Error("a record has changed");
    times.push((performance.now() - start) * 1000);
  }
  times.sort((a, b) => a - b);
  report("touch_p50_us", times[times.length / 2]);
  report("touch_p99_us", times[(times.length * 99) / 100]);
}

// Node does that by a fork.
function reportSpawn() {
  const start = performance.now();
  execFileSync("/bin/true", { env: {}, stdio: "ignore" });
  report("fork_ms", performance.now() - start);
  report("forked_rss_mib", process.memoryUsage.rss() / 2 ** 20);
}

async function main(count, seconds) {
  const table = Array.from({ length: count }, (_, id) => makeRecord(id));
  const choose = (length) => Array.from({ length }, () => table[below(count)]);
  const [hot, strays] = [choose(HOT_RECORDS), choose(TOUCHES)];
  const scan = () => table.reduce((sum, record) => sum + digest(record), 0);
  const expected = scan();
  const sums = new Float64Array(HOT_RECORDS);
  // It allocates nothing, since a young generation that is being filled is not idle.
  const step = () => {
    for (let round = 0; round < ROUNDS; round++) {
      for (let i = 0; i < HOT_RECORDS; i++) sums[i] = digest(hot[i]);
    }
    return ROUNDS * HOT_RECORDS;
  };

  report("settling_ns_per_op", (await serve(2 * seconds, step))[0]);
  const [timeEach, size] = await serve(seconds, step);
  report("ns_per_op", timeEach);
  report("idle_rss_mib", size);
  await reportTouches(strays);
  reportSpawn();
  const start = performance.now();
  if (scan() !== expected) throw new Error("the table has changed");
  report("scan_s", (performance.now() - start) / 1000);
  console.log(count, expected);
}

main(Number(process.argv[2]), Number(process.argv[3]));
