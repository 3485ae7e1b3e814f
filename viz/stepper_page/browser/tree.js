// What holds what, among the nodes of `scopes.py`. That is the same in every step and thread, so
// each answer is worked out once.

import { remembered } from "stepper/numbers.js";

const partsOf = remembered((path) => path.match(/\.shape\[\d+\]|\.?[^.[]+|\[\d+\]/g) ?? []);

export class Tree {
  constructor(nodes) {
    this.nodes = nodes;
  }

  /** @type {(node: number) => Map<string, number>} by the suffix that source would use */
  children = remembered((node) => {
    const [kind, first, second, shape] = this.nodes[node];
    if (["text", "number"].includes(kind)) return new Map();
    if (kind === "scope") return new Map(first);
    if (kind === "tuple") return new Map(second.map((item, i) => [`[${i}]`, item]));
    if (kind === "view") return new Map(shape?.map((extent, i) => [`.shape[${i}]`, extent]));
    return new Map(second.map(([name, field]) => [`.${name}`, field]));
  });

  /** The node at a path such as `it.params.inc_h` or `pair[0]`, if there is one. */
  find(path, node) {
    for (const part of partsOf(path)) {
      if (node !== undefined) node = this.children(node).get(part);
    }
    return node;
  }

  /** The nodes of some kinds inside a node, nearest first, each under its shortest path. */
  collect(node, kinds) {
    return this.#collected(kinds)(node);
  }

  #collected = remembered((kinds) =>
    remembered((root) => {
      const seen = new Set();
      const found = [];
      const queue = [...this.children(root)];
      for (const [path, node] of queue) {
        if (seen.has(node)) continue;
        seen.add(node);
        if (kinds.includes(this.nodes[node][0])) found.push({ path, node });
        else for (const [name, child] of this.children(node)) queue.push([path + name, child]);
      }
      return found;
    }),
  );
}
