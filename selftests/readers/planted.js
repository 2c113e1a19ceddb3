// SPDX-License-Identifier: MIT
// Prints what memlab makes of the planted objects in a heap dump.
const { getFullHeapFromFile } = require("@memlab/heap-analysis");

getFullHeapFromFile(process.argv[2]).then((heap) => {
  const planted = [];
  heap.nodes.forEach((node) => {
    if (node.name.startsWith('Planted "<b>"')) planted.push(node);
  });
  const distinct = (read) => [...new Set(planted.map(read))].join();
  console.log(
    `${planted.length} of ${distinct((node) => node.self_size)} bytes,`,
    `retaining ${distinct((node) => node.retainedSize)},`,
    `held by ${distinct((node) => node.dominatorNode.name)}`,
  );
});
