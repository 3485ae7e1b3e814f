// Shared memory as the hardware has it: a column for each bank. Words of one request that stand in
// the same column take a pass each, so a conflict is a stack.

import { aside, colours, el, note, panel, title, toggle, warpColour } from "stepper/dom.js";
import { around, drawGrid } from "stepper/grid.js";
import { NOT_KEPT, format, range } from "stepper/numbers.js";
import { laneOf, warpOf } from "stepper/run.js";
import { VERBS } from "stepper/sentence.js";
import { marksAt } from "stepper/moves.js";
import { drawParts, faultTest, inPaintOrder, requests, when } from "stepper/view_requests.js";

function drawBuffer(state, part, update) {
  const { run, showWriters } = state;
  const { memory } = run;
  const { banks, bankBytes } = run.hardware;
  const ink = colours();
  const [{ window, kind, time: first }] = part.accesses;
  const faulty = faultTest(state);
  const touches = new Map();
  const faults = new Set();
  inPaintOrder(state, part, (access, thread) => {
    const start = Math.floor(memory.offset(access, thread) / bankBytes);
    const touch = { access, thread };
    for (let word = start; word < start + access.size / bankBytes; word++) {
      touches.set(word, touch);
      if (faulty(access, thread)) faults.add(word);
    }
  });
  const rowOf = (word) => Math.floor(word / banks);
  const isOwn = ({ access, thread }) => thread === state.thread && part.lit.has(access);
  const own = [...touches].find(([, touch]) => isOwn(touch))?.[0];
  const touched = [...new Set([...touches.keys()].map(rowOf))].sort((a, b) => a - b);
  const rows = around(touched, rowOf(own), part.maxRows);
  const time = kind === "load" ? first : part.accesses.at(-1).time + 1;
  const words = (window.shape[0] * window.strides[0]) / bankBytes;

  function cellAt(row, column) {
    const word = rows[row] * banks + column;
    const offset = word * bankBytes;
    const touch = touches.get(word);
    const name = () => `${window.name}[${memory.indices(window, offset).join(", ")}]`;
    const origin = () => ({ window, offset, time, thread: state.thread, name: name() });
    const tip = () => {
      const writer = memory.writer(window, offset, time);
      const { type } = writer?.access.site ?? {};
      const held =
        writer && format(memory.read(window, offset, writer.access.itemsize, time), type);
      const action = touch?.access.made ? `thread ${touch.thread} ${VERBS[kind]} ` : "";
      const unknown = writer === null ? NOT_KEPT : "never written";
      return `${action}${name()}, bank ${column}: ${writer ? `${held}, written by thread ${writer.thread}` : unknown}`;
    };
    const writer = showWriters ? memory.writer(window, offset, time) : undefined;
    const shown = showWriters ? writer : touch;
    const access = !showWriters && touch?.access;
    let span = 1;
    while (access && column + span < banks && touches.get(word + span) === touch) span++;
    return {
      row,
      column,
      span,
      word,
      writer: writer?.thread,
      fill: shown ? warpColour(run, warpOf(shown.thread)) : word >= 0 && word < words && ink.cell,
      label: shown && String(laneOf(shown.thread)),
      hatch: access && !access.made && !access.fault ? 1 : 0,
      faded: access && !(part.lit.has(access) && warpOf(touch.thread) === warpOf(state.thread)),
      selected: Boolean(touch && isOwn(touch)),
      fault: faults.has(word),
      tip,
      click: () => update({ ...(access && { thread: touch.thread }), origin: origin() }),
    };
  }
  const cells = [];
  for (const row of rows.keys()) {
    for (let column = 0; column < banks; column += cells.at(-1).span) {
      cells.push(cellAt(row, column));
    }
  }
  return [
    drawGrid({
      rows: rows.map((key) => String(key * banks)),
      columns: range(banks).map(String),
      cells: cells.filter((cell) => cell.fill),
      width: state.width,
      height: 130,
      name: `Accesses to ${window.name}, by bank`,
    }),
    touched.length > rows.length && note(`${rows.length} of ${touched.length} rows.`),
  ];
}

export function drawShared(state, update) {
  const found = requests(state, "shared");
  if (!found) return panel("shared");
  const { group, current, parts } = found;
  const { showWriters } = state;
  const element = panel(
    "shared",
    title(
      "Shared memory",
      when(group, update),
      aside(toggle("who wrote it", showWriters, () => update({ showWriters: !showWriters }))),
    ),
    drawParts(state, parts, "wavefront", update, (part) => drawBuffer(state, part, update)),
    note(
      "Banks go across, and words down. ",
      showWriters ? "Each shows its last writer's warp and lane." : "Other warps are faded.",
    ),
  );
  element.classList.toggle("earlier", !current);
  element.classList.toggle(
    "first",
    marksAt(state).some((mark) => state.run.accesses[mark.access]?.window.space === "shared"),
  );
}
