// One thread's variables at one step. `scopes.py` lists the kinds of node.

import { NOT_KEPT, UNSET, format, sizeOf } from "stepper/numbers.js";

const MAX_SHOWN_ITEMS = 8;

export class Scope {
  /** The variables of the call that a step is in, just before it runs. */
  constructor(run, step, thread, time = run.time(step)) {
    Object.assign(this, { run, step, thread, time });
    this.node = run.site(run.time(step)).scope;
  }

  /** The calls in progress at a step, outermost first. Callers are as their callees left them. */
  static frames(run, step, thread) {
    let node = run.site(run.time(step)).scope;
    const frames = [];
    for (const at of run.stack(step).reverse()) {
      if (node === null) break;
      frames.unshift(Object.assign(new Scope(run, at, thread, run.time(step)), { node }));
      node = run.nodes[node][2];
    }
    return frames;
  }

  /** The same call once a step is done, or null if the thread has left it by then. */
  after(step) {
    const { run, thread } = this;
    const next = run.ownStep(run.ends[step], thread, 1);
    if (next === null) return null;
    const callOf = (scope) => run.site(run.time(scope.step)).call;
    return Scope.frames(run, next, thread).find((each) => callOf(each) === callOf(this)) ?? null;
  }

  kind(node) {
    return this.run.nodes[node][0];
  }

  children(node) {
    return [...this.run.tree.children(node)];
  }

  find(path, from = this.node) {
    return this.run.tree.find(path, from);
  }

  read(operand) {
    return this.run.read(operand, this.time, this.thread);
  }

  /** @returns {boolean[]} a predicate vector's bits, the first access's first */
  bits(node) {
    return this.run.nodes[node][3].map(([word, bit]) => {
      const text = this.text(word);
      return text !== NOT_KEPT && text !== UNSET && ((BigInt(text) >> BigInt(bit)) & 1n) === 1n;
    });
  }

  /** Where a view starts, or undefined if that is not known. */
  target(node) {
    const address = this.read(this.run.nodes[node][1]);
    return typeof address === "bigint" ? this.run.memory.resolve(address) : undefined;
  }

  /** A node's value in a few words. */
  text(node, digits = 17) {
    const [kind, ...parts] = this.run.nodes[node];
    switch (kind) {
      case "text":
        return parts[0];
      case "number":
        return format(this.read(parts[0]), this.run.operands[parts[0]].type, digits);
      case "bits":
        return this.bits(node).map(Number).join("");
      case "fragment":
        return `${parts[0]} of ${parts[3]} ${parts[2]}`;
      case "tuple": {
        const items = parts[1].slice(0, MAX_SHOWN_ITEMS).map((item) => this.text(item, digits));
        const text = [...items, ...(parts[1].length > items.length ? ["…"] : [])].join(", ");
        return { tuple: `(${text})`, list: `[${text}]` }[parts[0]] ?? `${parts[0]}(${text})`;
      }
      case "view": {
        const [, type, shape] = parts;
        const target = this.target(node);
        if (!target) return UNSET;
        const { window, offset } = target;
        const elements = (offset - window.origin) / sizeOf(type);
        if (shape) return `${window.space} ${type}[${shape.map((x) => this.text(x)).join(", ")}]`;
        return `${window.name} ${elements < 0 ? "-" : "+"} ${Math.abs(elements)}`;
      }
      default:
        return parts[0];
    }
  }

  /** "i = 5" for each number or predicate vector that a line of source mentions. */
  mentioned(line) {
    const paths = new Set(
      line.match(/(?<![\p{L}\d_.])[\p{L}_][\p{L}\d_]*(\.[\p{L}\d_]+|\[\d+\])*/gu),
    );
    const lengths = line.match(/\blen\([\p{L}\d_.]+\)/gu) ?? [];
    return [...paths, ...lengths].flatMap((path) => {
      const array = path.match(/^len\((.*)\)$/)?.[1] ?? path.match(/^(.*)\.size$/)?.[1];
      const isLength =
        array && (path.startsWith("len(") || this.find(`${array}.shape[1]`) === undefined);
      const node = this.find(path) ?? (isLength ? this.find(`${array}.shape[0]`) : undefined);
      if (node === undefined) return [];
      const text = this.text(node, 6);
      const kind = this.kind(node);
      return kind === "number" || kind === "bits" || /^(-?\d|True|False)/.test(text)
        ? [`${path} = ${text}`]
        : [];
    });
  }
}

/** The thread's calls in progress, each with what it holds before and after the step. */
export function framesOf({ run, step, thread }) {
  const resting = run.restingStep(step, thread);
  const runs = resting === step;
  return Scope.frames(run, resting, thread).map((before) => ({
    before,
    after: runs ? before.after(step) : null,
    resting,
  }));
}

/** Nodes of some kinds in all the calls, each under the name that the outermost one has for it. */
export function everywhere(frames, kinds) {
  const found = new Map();
  for (const frame of frames) {
    const { run, node: scope } = frame.before;
    for (const { path, node } of run.tree.collect(scope, kinds)) {
      if (!found.has(node)) found.set(node, { ...frame, path, node });
    }
  }
  return [...found.values()];
}
