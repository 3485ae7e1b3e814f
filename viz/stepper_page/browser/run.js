// One recorded block: the tape of instructions, indexed by step, call and register.
// A *time* is a position on the tape. A *site* is an instruction, and a *place* a line of source
// within one chain of calls.

import { Memory } from "stepper/memory.js";
import { append, bisect } from "stepper/numbers.js";
import { Tree } from "stepper/tree.js";
import { Vectors, inflate } from "stepper/vectors.js";

export const WARP = 32;
export const warpOf = (thread) => Math.floor(thread / WARP);
export const laneOf = (thread) => thread % WARP;

export class Run {
  static async unpack(launch) {
    const parts = [launch.tables, launch.starts, launch.patterns];
    const [tables, starts, patterns] = await Promise.all(parts.map(inflate));
    const parse = (bytes) => JSON.parse(new TextDecoder().decode(bytes));
    return new Run(parse(tables), parse(starts), patterns);
  }

  constructor(tables, starts, patterns) {
    Object.assign(this, tables);
    this.threads = this.blockDim.reduce((a, b) => a * b);
    this.vectors = new Vectors({ ...tables.vectors, starts }, patterns, this.threads);
    this.operands = tables.operands.map(([name, type, given, data]) => ({
      name,
      type,
      given,
      data,
    }));
    this.tree = new Tree(this.nodes);
    this.places = [];
    for (const [file, line, name, outer, library] of tables.places) {
      const caller = this.places[outer];
      const depth = caller ? caller.depth + 1 : 0;
      const text = (this.files[file].lines[line - 1] ?? "").trim();
      this.places.push({ file: this.files[file], line, name, caller, library, depth, text });
    }
    for (const site of this.sites) site.place = this.places[site.place];
    this.indexTape();
    this.indexCalls();
    this.memory = new Memory(this);
    const lost = this.memory.visible.find((access) => !access.placed);
    if (lost) this.thinnedFrom = Math.min(this.thinnedFrom ?? lost.step, lost.step);
  }

  indexTape() {
    this.times = []; // of the steps
    this.branches = [];
    this.writes = new Map(); // the times at which each register is set
    this.firstValue = new Int32Array(this.events.length);
    this.thinnedFrom = null; // the first step with a value that the page lacks
    let next = 0;
    this.events.forEach((number, time) => {
      const { kind, targets = [] } = this.sites[number];
      if (kind === "step") this.times.push(time);
      if (kind === "jump") this.branches.push(time);
      this.firstValue[time] = next;
      next += kind === "jump" ? 1 : targets.length;
      for (const target of targets) append(this.writes, target, time);
      if (this.thinnedFrom === null && targets.length && this.values[next - 1] >= 0) {
        if (!this.vectors.kept(this.values[next - 1])) this.thinnedFrom = this.times.length - 1;
      }
    });
    this.length = this.times.length;
  }

  indexCalls() {
    this.parents = new Int32Array(this.length); // the step that made the call that each is in
    this.ends = new Int32Array(this.length).fill(this.length); // the first step after its calls
    const calling = [];
    for (let step = 0; step < this.length; step++) {
      const { depth } = this.place(step);
      while (calling.length && this.place(calling.at(-1)).depth >= depth) {
        this.ends[calling.pop()] = step;
      }
      this.parents[step] = calling.at(-1) ?? -1;
      calling.push(step);
    }
  }

  site(time) {
    return this.sites[this.events[time]];
  }

  place(step) {
    return this.site(this.times[step]).place;
  }

  /** When a step starts. One past the last step is the end of the tape. */
  time(step) {
    return this.times[step] ?? this.events.length;
  }

  ran(time, thread) {
    return this.vectors.number(this.masks[time], thread) !== 0;
  }

  runs(step, thread) {
    return this.ran(this.times[step], thread);
  }

  /** The statement that the instruction at this time is part of. */
  stepAt(time) {
    let step = bisect(this.times, (start) => start <= time) - 1;
    const { depth } = this.site(time).place;
    while (this.place(step).depth > depth && this.parents[step] >= 0) step = this.parents[step];
    return step;
  }

  /** The step itself, or the one that called into the tile library. */
  outsideLibrary(step) {
    while (this.parents[step] >= 0 && this.place(step).library) step = this.parents[step];
    return step;
  }

  /** The steps that are in progress, from the kernel's own down to this one. */
  stack(step) {
    return step < 0 ? [] : [...this.stack(this.parents[step]), step];
  }

  /** The nearest step in a direction, this one included, that a thread runs. */
  ownStep(step, thread, direction) {
    while (step >= 0 && step < this.length && !this.runs(step, thread)) step += direction;
    return step >= 0 && step < this.length ? step : null;
  }

  /** The branch that is a step's own test, if it has one. */
  testOf(step) {
    const [start, end] = [step, this.ends[step]].map((each) => this.time(each));
    const last = bisect(this.branches, (time) => time < end) - 1;
    return this.branches[last] > start && this.site(this.branches[last]).place === this.place(step)
      ? this.branches[last]
      : null;
  }

  /** The first tensor-core instruction near the start of a step, if there is one. */
  tensorCoreSite(step) {
    const start = this.time(step);
    const end = Math.min(this.time(this.ends[step]), start + 500);
    return this.sites[this.events.slice(start, end).find((site) => this.sites[site].matrices)];
  }

  /** Whether the condition of the branch at this time held for a thread. */
  held(time, thread) {
    return this.vectors.number(this.values[this.firstValue[time]], thread) !== 0;
  }

  /** The step whose variables a thread has now. See `Recording.resting_step`. */
  restingStep(step, thread) {
    const [last, next] = [-1, 1].map((direction) => this.ownStep(step, thread, direction));
    if (next === null || last === null) return next ?? last;
    const stays = this.testOf(last) !== null || this.place(next).depth < this.place(last).depth;
    return stays ? last : next;
  }

  /** When a thread last set a register before this time, or null. */
  lastWrite(operand, time, thread) {
    const times = this.writes.get(operand) ?? [];
    for (let i = bisect(times, (each) => each < time) - 1; i >= 0; i--) {
      if (this.ran(times[i], thread)) return times[i];
    }
    return null;
  }

  /** @returns {bigint | null | undefined} what an operand holds just before this time */
  read(operand, time, thread) {
    const { given } = this.operands[operand];
    if (given >= 0) return this.vectors.bits(given, thread);
    const written = this.lastWrite(operand, time, thread);
    if (written === null) return undefined;
    const place = this.firstValue[written] + this.site(written).targets.indexOf(operand);
    return this.vectors.bits(this.values[place], thread);
  }
}
