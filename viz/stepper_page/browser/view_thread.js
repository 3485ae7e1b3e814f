// The selected thread's own state: its variables, its tile iterators and its fragments.

import { code, colours, columns, el, link, note, panel, title, warpColour } from "stepper/dom.js";
import { drawGrid } from "stepper/grid.js";
import { UNSET, format, range, sizeOf } from "stepper/numbers.js";
import { laneOf, warpOf } from "stepper/run.js";
import { everywhere } from "stepper/scope.js";

const CHARACTER = 6.65; // pixels, in a fragment
const MAX_CELLS = 64;
const MAX_FRAGMENTS = 8;
const CARDED = ["iterator", "bits"]; // kinds of node
const ARRAYS = ["fragment", "view"];

const change = (before, after) =>
  after !== undefined && after !== before && [" ", el("span.changed", null, `→\u00a0${after}`)];

function variableRows(state, update, { before, after }, entries, prefix = "", depth = 0) {
  const { run, thread, expanded } = state;
  return entries.flatMap(([name, node]) => {
    const path = prefix + name;
    const later = after?.find(path);
    const [kind, operand] = run.nodes[node] ?? [];
    const inside = node === undefined || kind === "view" ? [] : before.children(node);
    const text = node === undefined ? UNSET : before.text(node);
    const open = expanded[path] ?? path === "self";
    const flip = () => update({ expanded: { ...expanded, [path]: !open } });
    const origin = { operand, time: before.time, thread, name: `${path} = ${text}` };
    const indent = "\u00a0".repeat(2 * depth);
    const label = `${inside.length ? (open ? "▾" : "▸") : "\u00a0"}\u00a0${name}`;
    const row = {
      name: indent + label,
      label: [indent, inside.length ? link(label, flip, { "aria-expanded": open }) : label],
      value: [
        kind === "number"
          ? link(text, () => update({ origin }), {
              "data-path": path,
              title: "Where did this come from?",
            })
          : el("span", { "data-path": path }, text),
        change(text, later === undefined ? undefined : after.text(later)),
      ],
    };
    if (!open) return row;
    return [row, ...variableRows(state, update, { before, after }, inside, path, depth + 1)];
  });
}

export function drawVariables(state, update, frames) {
  const { run, step, thread } = state;
  const frame = frames[state.frame] ?? frames.at(-1);
  const { before, after, resting } = frame;
  const entries = before.children(before.node);
  const fresh =
    after
      ?.children(after.node)
      .filter(([name]) => before.find(name) === undefined)
      .map(([name]) => [name]) ?? [];
  const line = run.place(before.step).text;
  const words = new Set(line.match(/[\p{L}\d_]+/gu));
  const ordered = [...entries, ...fresh].sort(([a], [b]) => words.has(b) - words.has(a));
  panel(
    "variables",
    title(
      `Thread ${thread}`,
      el(
        "span.muted",
        null,
        "in ",
        code(run.place(before.step).name),
        resting === step
          ? ", before → after this line"
          : [", inactive; as at ", link(`step ${resting}`, () => update({ step: resting }))],
      ),
    ),
    columns(variableRows(state, update, frame, ordered)),
  );
}

const bitBoxes = (bits) =>
  bits.map((bit, i) =>
    el(`span.bit.${bit ? "on" : "off"}`, { title: `access ${i}` }, bit ? "1" : "0"),
  );

function iteratorCard({ before, after, path, node }, inUse) {
  const field = (name) => [before.find(`.${name}`, node), after?.find(`${path}.${name}`)];
  const row = (label, [now, later], show) =>
    now !== undefined &&
    before.text(now) !== "None" && {
      name: label,
      label: el("span.muted", null, label),
      value: el("span", { "data-field": `${path}.${label}` }, show(now, later)),
    };
  const plain = (now, later) => [
    before.text(now).replace(/^Coord/, ""),
    change(before.text(now), later && after.text(later)),
  ];
  const bits = (now, later) =>
    before.kind(now) !== "bits"
      ? plain(now, later)
      : [
          el("span", null, bitBoxes(before.bits(now))),
          later !== undefined &&
            after.text(later) !== before.text(now) && [
              " → ",
              el("span", null, bitBoxes(after.bits(later))),
            ],
        ];
  const isBits = before.kind(node) === "bits";
  const [predicates] = isBits ? [node] : field("predicates");
  const left = predicates === undefined ? undefined : before.find(".columns_left", predicates);
  const cut =
    left !== undefined &&
    Number(before.text(left)) > 0 &&
    Number(before.text(left)) <
      Number(before.text(before.find(".traits.access_size", node) ?? left));
  const name = el("b.mono", { title: before.run.nodes[node][1] }, path);
  if (!inUse) {
    const [offset] = field("thread_offset");
    const own = predicates !== undefined && before.kind(predicates) === "bits";
    return el(
      "div.card.title",
      null,
      name,
      offset !== undefined && code(plain(offset)[0]),
      own && el("span.mono", null, bitBoxes(before.bits(predicates))),
    );
  }
  const rows = isBits
    ? [row("predicates", [node, after?.find(path)], bits)]
    : [
        row("thread_offset", field("thread_offset"), plain),
        row("pointer", field("pointer"), plain),
        row("predicates", field("predicates"), bits),
        cut && row("columns_left", [left], (now) => `${before.text(now)}: a cut vector`),
      ];
  return el("div.card.in-use", null, name, columns(rows.filter(Boolean)));
}

export function drawIterators({ run }, update, frames) {
  const all = everywhere(frames, CARDED);
  if (!all.length) return panel("iterators");
  // An iterator is in use if the statement that called into the library names it.
  const caller = frames.findLast((frame) => !run.place(frame.before.step).library) ?? frames[0];
  const line = run.place(caller.before.step).text;
  const nearby = everywhere([caller], CARDED).filter(({ path }) => line.includes(path));
  const used = new Set((nearby.length || all.length > 3 ? nearby : all).map(({ node }) => node));
  const owned = new Set(all.map(({ before, node }) => before.find(".predicates", node)));
  const cards = all
    .filter(({ node }) => !owned.has(node))
    .sort((a, b) => used.has(b.node) - used.has(a.node));
  panel(
    "iterators",
    title("Tile iterators"),
    cards.map((card) => iteratorCard(card, used.has(card.node))),
    note("A thread offset is (D, H, W, C), with W contiguous. A predicate guards one access."),
  );
}

/** The local array behind a fragment, or behind a view of one. */
const windowOf = (scope, node) =>
  scope.target(scope.kind(node) === "view" ? node : scope.find(".registers", node))?.window;

function fragmentCells(state, update, { before, path, node, resting }) {
  const { run, thread, step } = state;
  const window = windowOf(before, node);
  const [type, length] =
    before.kind(node) === "fragment" ? run.nodes[node].slice(3) : [window.type, window.shape[0]];
  const itemsize = sizeOf(type);
  const end = resting === step ? run.time(run.ends[step]) : before.time;
  const { memory } = run;
  const cells = range(Math.min(length, MAX_CELLS)).map((i) => ({
    text: format(memory.read(window, i * itemsize, itemsize, end, thread), type, 3),
    written: memory.writer(window, i * itemsize, end, thread)?.access.time >= before.time,
  }));
  // The cells are padded text, which a browser lays out several times faster than a grid of boxes.
  const room = Math.floor(state.sideWidth / CHARACTER);
  const widest = Math.max(...cells.map(({ text }) => text.length)) + 1;
  const across = [8, 4, 2].find((n) => n * widest <= room && n <= length) ?? 1;
  const cell = ({ text, written }, i) => {
    const name = `${path}[${i}]`;
    const origin = { window, offset: i * itemsize, time: end, thread, type };
    const onclick = () => update({ origin: { ...origin, name: `${name} = ${text}` } });
    return el(
      written ? "span.changed" : "span",
      {
        onclick,
        role: "button",
        tabIndex: 0,
        title: `${name}: where did this come from?`,
        "data-cell": name,
      },
      text.padStart(Math.floor(room / across)) + ((i + 1) % across ? "" : "\n"),
    );
  };
  const about = `${length} × ${type}${type === window.type ? "" : `, ${sizeOf(window.type) / itemsize} to a register`}`;
  return {
    written: cells.some(({ written }) => written),
    element: el(
      "div",
      null,
      el("b.mono", null, path),
      el("span.note", null, ` ${about}${length > MAX_CELLS ? `; the first ${MAX_CELLS}` : ""}`),
      cells.every(({ text }) => text === UNSET)
        ? el("span.note", null, ", not yet set")
        : el("div.cells.mono", null, cells.map(cell)),
    ),
  };
}

/** The matrices of the first tensor-core instruction of a step, by the lane that holds each element. */
function tensorCore({ run, step, thread, sideWidth }, update) {
  const site = run.tensorCoreSite(step);
  const first = thread - laneOf(thread);
  return (
    site &&
    Object.entries(site.matrices).map(([name, lanes]) => {
      const cells = lanes.flatMap((places, lane) =>
        places.map(([row, column], i) => ({
          row,
          column,
          label: String(lane),
          fill: lane === laneOf(thread) ? warpColour(run, warpOf(thread)) : colours().cell,
          plain: lane !== laneOf(thread),
          selected: lane === laneOf(thread),
          tip: () => `${name}[${row}, ${column}] is element ${i} of lane ${lane}`,
          click: () => update({ thread: first + lane }),
        })),
      );
      const [rows, columns] = ["row", "column"].map((key) =>
        range(Math.max(...cells.map((cell) => cell[key])) + 1).map(String),
      );
      return [
        note(code(site.op), `: which lane holds each element of ${name}`),
        drawGrid({ rows, columns, cells, width: sideWidth, height: 0, name }),
      ];
    })
  );
}

export function drawFragments(state, update, frames) {
  const windows = new Map();
  for (const found of everywhere(frames, ARRAYS)) {
    const window = windowOf(found.before, found.node);
    if (window?.space === "local" && !windows.has(window)) windows.set(window, found);
  }
  const drawn = [...windows.values()]
    .map((found) => fragmentCells(state, update, found))
    .sort((a, b) => b.written - a.written);
  const matrices = tensorCore(state, update);
  panel(
    "fragments",
    (drawn.length > 0 || matrices) && [
      title("Fragments", el("span.muted", null, "after this line")),
      matrices,
      drawn.slice(0, MAX_FRAGMENTS).map(({ element }) => element),
    ],
  );
}
