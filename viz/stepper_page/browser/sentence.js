// One plain sentence on what the selected thread is doing, and why. Every fact in it is recorded.

import { code, joined, link, prose } from "stepper/dom.js";
import { bisect, count, format, withCommas } from "stepper/numbers.js";
import { laneOf, warpOf } from "stepper/run.js";
import { Scope } from "stepper/scope.js";

export const VERBS = { load: "reads", store: "writes", atomic: "updates" };

export const threadName = (run, thread) =>
  run.threads > 32 ? `lane ${laneOf(thread)} of warp ${warpOf(thread)}` : `lane ${thread}`;

/** The test on a line of source, less its keyword and comment. */
const testText = (line) =>
  line.replace(/\s+#.*/, "").replace(/^(?:if|elif|while) (.*):$|^.* if (.*) else .*$/, "$1$2");

/** "`i < n` is false (i = 37, n = 37)" */
function outcome({ run, thread }, time, tense, update) {
  const step = run.stepAt(time);
  const { place } = run.site(time);
  const test = testText(place.text);
  if (/^for /.test(test)) {
    return [
      code(test.replace(/:$/, "")),
      ` ${tense === "is" ? "has" : "had"} ${run.held(time, thread) ? "a" : "no"} trip left for it`,
    ];
  }
  const facts = new Scope(run, step, thread).mentioned(test);
  const shown = update
    ? link(code(test), () => update({ step }), { title: "Go to this test" })
    : code(test);
  const tested = /\b(if|elif|while) /.test(place.text) ? shown : ["the test in ", shown];
  return [
    tested,
    ` ${tense} ${run.held(time, thread)}`,
    facts.length > 0 && [" (", joined(facts.map(code), ", "), ")"],
  ];
}

/** Why a position is not in its array, or null if it is. */
function outside({ name, shape }, position) {
  const axis = position.findIndex((index, i) => index < 0 || index >= shape[i]);
  if (axis < 0) return null;
  const noun =
    shape.length === 1 ? "element" : (["row", "column"][axis - shape.length + 2] ?? "layer");
  return [
    code(name),
    position[axis] < 0 ? ` starts at ${noun} 0` : ` has only ${count(shape[axis], noun)}`,
  ];
}

function skipping(state, access, update) {
  const { run, thread } = state;
  const { memory } = run;
  const beyond = access.placed && outside(access.window, memory.position(access, thread));
  const verb = VERBS[access.kind].slice(0, -1);
  const { library, text } = run.site(access.time).place;
  return [
    `It would ${verb} `,
    code(memory.element(access, thread)),
    beyond ? [", but ", beyond, ": "] : ", but ",
    outcome(state, access.time, "is", update),
    ".",
    library &&
      text.startsWith("if ") &&
      access.kind === "load" &&
      " Its fragment keeps what it held.",
  ];
}

/** The last branch at which a thread and those that are running now went different ways. */
function parting({ run, step, thread }) {
  const other = run.vectors.members(run.masks[run.time(step)])[0];
  for (let i = bisect(run.branches, (time) => time < run.time(step)) - 1; i >= 0; i--) {
    const time = run.branches[i];
    if (
      run.ran(time, thread) &&
      run.ran(time, other) &&
      run.held(time, thread) !== run.held(time, other)
    ) {
      return time;
    }
  }
  return null;
}

function inactive(state, update) {
  const { run, step, thread } = state;
  const { memory } = run;
  const skipped = memory
    .within(step)
    .flatMap((access) => access.partners)
    .find((a) => !a.made && memory.has(a, thread));
  if (skipped) return [` skips this ${skipped.kind}. `, skipping(state, skipped, update)];
  const next = run.ownStep(step, thread, 1);
  const branch = parting(state);
  const reason = branch !== null && [
    ": at line ",
    String(run.site(branch).place.line),
    ", ",
    outcome(state, branch, "was", update),
  ];
  if (next === null) return [run.complete ? " has ended" : " does not run this", reason, "."];
  const { line } = run.place(next);
  return [
    " sits this out",
    reason,
    ". It runs again at ",
    link(`line ${line}`, () => update({ step: next })),
    ".",
  ];
}

/** "reads `a[5]` = 0.25 and 3 more" for each array and kind of access. */
function touches({ run, thread }, accesses) {
  const alike = Map.groupBy(accesses, (access) => `${access.kind} ${access.window.name}`);
  const phrases = [...alike.values()].slice(0, 3).map(([first, ...more]) => {
    const element = code(run.memory.element(first, thread));
    const value = code(run.memory.valueText(first, thread));
    const old = () =>
      code(format(run.read(first.site.targets[0], first.time + 1, thread), first.site.type, 4));
    const what =
      first.kind === "atomic"
        ? [element, ", where it finds ", old()]
        : first.kind === "load"
          ? [element, " = ", value]
          : [value, " to ", element];
    return [
      `${VERBS[first.kind]} `,
      what,
      more.length > 0 && ` and ${withCommas(more.length)} more`,
    ];
  });
  return joined(phrases, ", then ");
}

function assignments({ run, step, thread }) {
  const before = new Scope(run, step, thread);
  const after = before.after(step);
  if (!after) return [];
  const assigned =
    run
      .place(step)
      .text.match(/^(?:for )?([^=#]*?)(?: in |\s*(?:[-+*/%&|^]|<<|>>|\/\/)?=[^=])/)?.[1] ?? "";
  return assigned
    .split(",")
    .map((name) => name.trim())
    .flatMap((name) => {
      const node = /^[\p{L}\d_.]+$/u.test(name) ? after.find(name) : undefined;
      return node === undefined ? [] : [[code(name), " to ", code(after.text(node, 6))]];
    });
}

/** Of the functions that a step calls, the one that takes the most steps. */
function mainCallee(run, step) {
  const steps = new Map();
  for (let inner = step + 1; inner < run.ends[step]; inner = run.ends[inner]) {
    const { name } = run.place(inner);
    steps.set(name, (steps.get(name) ?? 0) + run.ends[inner] - inner);
  }
  return [...steps].reduce((most, each) => (each[1] > most[1] ? each : most))[0];
}

function active(state, update) {
  const { run, step, thread } = state;
  const { memory } = run;
  const steps = run.ends[step] - step - 1;
  const own = memory.within(step).filter((access) => memory.has(access, thread));
  const fault = own.find((access) => access.fault);
  if (fault) {
    return [
      " was about to access ",
      code(memory.element(fault, thread)),
      " when another thread's fault ended the launch.",
    ];
  }
  if (run.barriers.includes(step)) {
    return ` waits at this barrier for the block's other threads. Past it, each sees what the others wrote before it.`;
  }
  const calls = steps > 0 && [" calls ", code(mainCallee(run, step)), ` (${count(steps, "step")})`];
  if (calls && new Set(own.map((access) => run.outsideLibrary(access.step))).size > 1) {
    return [
      calls,
      `, in which it makes ${count(own.filter((each) => each.made).length, "memory request")}.`,
    ];
  }
  const made = own.filter((access) => access.made);
  const skipped = own.filter((access) => !access.made);
  if (skipped.length) {
    const same = own.filter(
      (access) => access.kind === skipped[0].kind && access.window === skipped[0].window,
    );
    const missed = same.filter((access) => !access.made).length;
    const { kind } = skipped[0];
    const share =
      same.length === 1
        ? `${run.testOf(step) === null ? "this" : "the"} ${kind}`
        : `${missed === same.length ? "all" : missed} of its ${same.length} ${kind}s`;
    return [
      made.length > 0 && [" ", touches(state, made), ", but"],
      ` skips ${share}. `,
      skipping(state, skipped[0], update),
    ];
  }
  if (made.length) return [" ", touches(state, made), "."];
  const matrices = steps < 50 && run.tensorCoreSite(step)?.matrices;
  if (matrices) {
    const held = (name) =>
      matrices[name][laneOf(thread)].map((at) => code(`${name}[${at.join(", ")}]`));
    return [
      " multiplies matrices with its whole warp. It brings ",
      `${held("A").length} elements of A and ${held("B").length} of B, and gets `,
      joined(held("C"), ", "),
      ".",
    ];
  }
  const test = run.testOf(step);
  if (test !== null && run.ran(test, thread)) {
    return [" finds that ", outcome(state, test, "is"), "."];
  }
  const set = assignments(state);
  if (set.length) return [" sets ", joined(set, " and "), "."];
  const stores = steps < 50 ? memory.localStores(step, thread) : [];
  if (stores.length) return [" ", touches(state, stores), ", in its own registers."];
  if (calls) return [calls, "."];
  const line = run.place(step).text.replace(/\s+#.*/, "");
  const facts = new Scope(run, step, thread).mentioned(line);
  const doing = /^(if|elif) /.test(line)
    ? [" needs no test of ", code(testText(line)), ": it was decided while compiling"]
    : [" runs ", code(line)];
  return [doing, facts.length > 0 && [" (", joined(facts.map(code), ", "), ")"], "."];
}

function finding({ run, step, thread }, update) {
  const isHere = (mark) => mark.step === step && mark.thread === thread;
  const found = run.findings.find((each) => each.marks.some(isHere));
  if (!found) return null;
  const action = ({ action, access, thread: own }) =>
    access === null
      ? action
      : action.replace(/ it$/, () => ` ${run.memory.element(run.accesses[access], own)}`);
  const others = found.marks
    .filter((mark) => !isHere(mark))
    .map((mark) => [
      ", and ",
      link(threadName(run, mark.thread), () => update({ step: mark.step, thread: mark.thread })),
      ` ${action(mark)} at line ${run.place(mark.step).line}`,
    ]);
  return [` ${action(found.marks.find(isHere))}`, others, ". ", prose(found.explanation)];
}

export function sentence(state, update) {
  const { run, step, thread } = state;
  const told =
    finding(state, update) ?? (run.runs(step, thread) ? active : inactive)(state, update);
  return [`L${threadName(run, thread).slice(1)}`, told];
}
