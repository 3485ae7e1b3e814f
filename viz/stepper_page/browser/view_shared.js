// Shared memory as the hardware has it: a column for each bank. Words of one request that stand in
// the same column take a pass each, so a conflict is a stack.

import { aside, colours, el, note, panel, title, toggle, warpColour } from "stepper/dom.js";
import { around, drawGrid } from "stepper/grid.js";
import { NOT_KEPT, format, range, sizeOf } from "stepper/numbers.js";
import { laneOf, warpOf } from "stepper/run.js";
import { VERBS } from "stepper/sentence.js";
import { marksAt } from "stepper/moves.js";
import { drawParts, faultTest, inPaintOrder, requests, when } from "stepper/view_requests.js";

/** The element that a word stands for: the one that a lane touches, or else the last one written. */
function elementIn({ memory, hardware }, window, word, time, touch) {
  const start = word * hardware.bankBytes;
  const latest = !touch && memory.writer(window, start, time, undefined, hardware.bankBytes);
  const { access, thread } = touch ?? latest ?? {};
  if (!access) return { offset: start, writer: latest };
  const own = memory.offset(access, thread);
  const offset = Math.max(own, start - ((start - own) % access.itemsize));
  return { offset, type: access.site.type, writer: latest || memory.writer(window, offset, time) };
}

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
      if (faulty(access, thread) || memory.strays(access, thread)) faults.add(word);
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
    const touch = touches.get(word);
    const element = () => elementIn(run, window, word, time, touch);
    const name = (offset) => `${window.name}[${memory.indices(window, offset).join(", ")}]`;
    function origin() {
      const { offset, type } = element();
      return { window, offset, type, time, thread: state.thread, name: name(offset) };
    }
    function tip() {
      const { offset, type, writer } = element();
      const held = writer && format(memory.read(window, offset, sizeOf(type), time), type);
      const action = touch?.access.made ? `thread ${touch.thread} ${VERBS[kind]} ` : "";
      const unknown = writer === null ? NOT_KEPT : "never written";
      return `${action}${name(offset)}, bank ${column}: ${writer ? `${held}, written by thread ${writer.thread}` : unknown}`;
    }
    const writer = showWriters ? element().writer : undefined;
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
      cells: cells.filter((cell) => cell.fill || cell.fault || cell.selected),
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
