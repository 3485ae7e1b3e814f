// The recorded accesses: which belong to a step, what memory held when, and who put it there.

import { NOT_KEPT, append, bisect, format, range, sizeOf } from "stepper/numbers.js";

const WORD = 4;

/** Whether some indices name an element of an array. */
export const inside = ({ shape }, at) => at.every((index, i) => index >= 0 && index < shape[i]);

/**
 * @typedef {object} Access
 * @property {number} time
 * @property {"load" | "store" | "atomic"} kind
 * @property {boolean} made false if a predicate prevented it, or it faulted
 * @property {number} mask a vector, as are `offset` (in bytes) and each of `values` and `position`
 * @property {boolean} placed false if the page had no room for its addresses
 * @property {Access[]} partners the same instruction in the threads on the other side of its guard
 */

export class Memory {
  constructor(run) {
    this.run = run;
    this.vectors = run.vectors;
    this.byTime = new Map();
    this.stores = new Map(); // for each memory, and each word in it
    this.unplacedStores = new Map(); // for each memory
    for (const access of run.accesses) this.adopt(access);
    this.visible = run.accesses.filter((access) => access.window.space !== "local"); // by step
    const inOrder = run.accesses.toSorted((a, b) => a.time - b.time);
    for (const access of inOrder) {
      if (access.made && access.kind !== "load") this.indexStore(access);
    }
    this.pairUp(inOrder);
    this.sharedLoads = inOrder.filter(
      (a) => a.made && a.kind === "load" && a.window.space === "shared",
    );
    this.groups = {
      global: this.group((space) => space !== "shared"),
      shared: this.group((space) => space === "shared"),
    };
  }

  adopt(access) {
    const site = (access.site = this.run.sites[access.site]);
    access.window = this.run.windows[access.window];
    access.made ??= true;
    access.partners = [];
    access.placed = [access.offset, ...(access.position ?? [])].every((x) => this.vectors.kept(x));
    access.kind = site.kind;
    access.itemsize = sizeOf(site.type);
    access.size = access.itemsize * (site.targets.length || site.operands.length);
    if (access.made) append(this.byTime, access.time, access);
  }

  indexStore(store) {
    const { memory } = store.window;
    if (!store.placed) return append(this.unplacedStores, memory, store);
    if (!this.stores.has(memory)) this.stores.set(memory, new Map());
    const words = this.stores.get(memory);
    const threads = this.vectors.members(store.mask);
    for (const thread of this.vectors.uniform(store.offset) ? threads.slice(0, 1) : threads) {
      const offset = this.offset(store, thread);
      for (let word = Math.floor(offset / WORD); word * WORD < offset + store.size; word++) {
        append(words, word, store);
      }
    }
  }

  /** Join each access to the ones that the other threads skipped just before. */
  pairUp(accesses) {
    const waiting = new Map();
    for (const access of accesses) {
      if (!access.made && !access.fault) append(waiting, access.site, access);
      else if (waiting.has(access.site)) {
        const apart = (skipped) =>
          !this.vectors.members(skipped.mask).some((t) => this.has(access, t));
        const skips = waiting.get(access.site);
        access.partners = skips.slice(skips.findLastIndex((skipped) => !apart(skipped)) + 1);
        for (const skipped of access.partners) skipped.partners = [access];
        waiting.delete(access.site);
      }
    }
  }

  /** Gather accesses by statement, counting a whole call into the tile library as one. */
  group(wanted) {
    const groups = new Map();
    for (const access of this.visible) {
      if (wanted(access.window.space)) append(groups, this.run.outsideLibrary(access.step), access);
    }
    const whole = (own) => [...new Set(own.flatMap((access) => [access, ...access.partners]))];
    return [...groups]
      .map(([step, own]) => ({ step, accesses: whole(own).sort((a, b) => a.time - b.time) }))
      .sort((a, b) => a.step - b.step);
  }

  /** The group to draw at a step: its own, the first in its calls, or else the nearest. */
  groupFor(space, step) {
    const groups = this.groups[space];
    const outer = this.run.outsideLibrary(step);
    const next = bisect(groups, (group) => group.step < outer);
    const group = groups[next];
    if (group?.step === outer) return { ...group, when: "now" };
    // A guard has a group of its own, but its accesses are made a step later.
    const made = group?.accesses.find((access) => access.made);
    const coming = made ? { ...group, step: this.run.outsideLibrary(made.step) } : group;
    if (group?.step < this.run.ends[step]) return { ...coming, when: "inside" };
    return next ? { ...groups[next - 1], when: "earlier" } : group && { ...coming, when: "later" };
  }

  /** The accesses of a step and of all that it calls. */
  within(step) {
    const bounds = [step, this.run.ends[step]].map((end) =>
      bisect(this.visible, (a) => a.step < end),
    );
    return this.visible.slice(...bounds);
  }

  /** What a step and its calls write to a thread's local arrays. */
  localStores(step, thread) {
    const start = this.run.time(step);
    const times = range(this.run.time(this.run.ends[step]) - start);
    return times
      .flatMap((i) => this.byTime.get(start + i) ?? [])
      .filter(
        (access) =>
          access.kind === "store" && access.window.space === "local" && this.has(access, thread),
      );
  }

  has(access, thread) {
    return this.vectors.number(access.mask, thread) !== 0;
  }

  offset(access, thread) {
    return this.vectors.number(access.offset, thread);
  }

  /** A thread's indices in the array. Those of a skipped access may lie outside it. */
  position(access, thread) {
    if (access.position) return access.position.map((axis) => this.vectors.number(axis, thread));
    return this.indices(access.window, this.offset(access, thread) - access.window.origin);
  }

  /** Whether a thread is one of those that made an access fault, by leaving the array. */
  strays(access, thread) {
    return Boolean(access.fault) && !inside(access.window, this.position(access, thread));
  }

  /** Where a byte lies in a buffer that the kernel declared, or in a plain 1-D array. */
  indices({ strides }, offset) {
    return strides.map((stride, axis) =>
      Math.floor((axis ? offset % strides[axis - 1] : offset) / stride),
    );
  }

  /** What a thread accesses, as source would say it. */
  element(access, thread) {
    const indices = access.placed ? this.position(access, thread).join(", ") : NOT_KEPT;
    return `${access.window.name}[${indices}]`;
  }

  /** What a thread read or wrote. Small elements that travel as whole words are taken apart. */
  valueText(access, thread, values = access.values) {
    const { type } = access.site;
    const own = access.window.type;
    const words = values.map((each) => this.vectors.bits(each, thread));
    let texts = words.map((bits) => format(bits, type, 4));
    if (type === "uint32" && own !== type && !words.includes(null)) {
      const parts = range(Math.ceil(WORD / sizeOf(own))).map((i) => BigInt(8 * i * sizeOf(own)));
      const known = access.window.space === "global" && parts.length > 1;
      texts = words.flatMap((bits) =>
        known
          ? parts.map((shift) => format(bits >> shift, own, 4))
          : bits
            ? `0x${bits.toString(16).padStart(8, "0")}`
            : "0",
      );
    }
    return texts.length > 1
      ? `(${texts.slice(0, 4).join(", ")}${texts.length > 4 ? ", …" : ""})`
      : texts[0];
  }

  /**
   * Who last wrote a byte, or any of several in one word, before this time.
   * @returns {{access: Access, thread: number} | null | undefined} null if that is not known, and
   *   undefined if nobody did
   */
  writer(window, offset, time, owner, size = 1) {
    const unplaced = this.unplacedStores.get(window.memory) ?? [];
    const doubt = unplaced[bisect(unplaced, (store) => store.time < time) - 1];
    const stores = this.stores.get(window.memory)?.get(Math.floor(offset / WORD)) ?? [];
    for (let i = bisect(stores, (store) => store.time < time) - 1; i >= 0; i--) {
      const access = stores[i];
      if (access.time < doubt?.time) break;
      const threads = window.space === "local" ? [owner] : this.vectors.members(access.mask);
      const thread = threads.findLast((each) => {
        const distance = offset - this.offset(access, each);
        return distance > -size && distance < access.size && this.has(access, each);
      });
      if (thread !== undefined) return { access, thread };
    }
    return doubt && null;
  }

  /** @returns {bigint | null | undefined} what the block's own stores have left in some bytes */
  read(window, offset, size, time, owner) {
    const writer = this.writer(window, offset, time, owner);
    if (!writer) return writer;
    const { access, thread } = writer;
    const distance = offset - this.offset(access, thread);
    const stored = this.vectors.bits(access.values[Math.floor(distance / access.itemsize)], thread);
    if (stored === null) return null;
    // Shared memory can be written in one type and read in another, so go on a byte at a time.
    const taken = window.space === "local" ? size : 1;
    const low = BigInt.asUintN(8 * taken, stored >> BigInt(8 * (distance % access.itemsize)));
    const rest = taken < size ? this.read(window, offset + taken, size - taken, time, owner) : 0n;
    return typeof rest === "bigint" ? low | (rest << BigInt(8 * taken)) : rest;
  }

  /** The window that an address is in, and the offset of its byte there. */
  resolve(address) {
    const window = this.run.windows[Number(address >> BigInt(this.run.hardware.windowBits))];
    return window && { window, offset: Number(address - BigInt(window.address)) };
  }

  /** A thread's next load from shared memory, from this time on. */
  nextSharedLoad(time, thread) {
    for (
      let i = bisect(this.sharedLoads, (load) => load.time < time);
      i < this.sharedLoads.length;
      i++
    ) {
      if (this.has(this.sharedLoads[i], thread)) return this.sharedLoads[i];
    }
    return null;
  }
}
