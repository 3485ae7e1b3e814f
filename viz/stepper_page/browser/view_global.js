// The part of a global array that a statement touches, laid out as it is in memory: each row of the
// picture is contiguous. The array's edge, the sectors, and what predicates kept out are all drawn.

import { colours, el, legend, note, panel, surface, title, warpColour } from "stepper/dom.js";
import { around, drawGrid } from "stepper/grid.js";
import { inside } from "stepper/memory.js";
import { range, sizeOf } from "stepper/numbers.js";
import { laneOf, warpOf } from "stepper/run.js";
import { VERBS } from "stepper/sentence.js";
import { drawParts, faultTest, inPaintOrder, requests, when } from "stepper/view_requests.js";

const WRAP = 32; // elements to a row, for an array with one axis
const MAX_COLUMNS = 160;
const MAX_SKIPPED_ROWS = 8; // drawn, of those in which no access is made
const INSET = 44;

/** How an array's positions map to rows and columns of the picture, and back. */
function layout({ shape, strides }) {
  if (shape.length === 1) {
    const start = ([i]) => Math.floor(i / WRAP) * WRAP;
    return {
      axis: 0,
      row: start,
      column: (at) => at[0] - start(at),
      at: ([i], column) => [start([i]) + column],
      label: (at) => String(start(at)),
    };
  }
  const cost = (axis) => Math.abs(strides[axis]) + (shape[axis] === 1 ? 0.5 : 0) || Infinity;
  const axis = range(shape.length).reduce((best, other) =>
    cost(other) <= cost(best) ? other : best,
  );
  return {
    axis,
    row: (at) =>
      at.reduce((key, index, i) => (i === axis ? key : key * (shape[i] + 4096) + index), 0),
    column: (at) => at[axis],
    at: (at, column) => at.with(axis, column),
    label: (at) => `[${at.with(axis, ":").join(", ")}]`,
  };
}

/** The columns to draw: whole sectors' worth without gaps if they fit, else only those touched. */
function columnsFor(touches, centre, perSector) {
  const touched = new Set();
  for (const { column, span } of touches) for (let i = 0; i < span; i++) touched.add(column + i);
  const sorted = [...touched].sort((a, b) => a - b);
  const [low, high] = [sorted[0], sorted.at(-1)];
  if (high - low >= MAX_COLUMNS) return around(sorted, centre, MAX_COLUMNS);
  const first = high - low < perSector - 1 ? Math.floor(low / perSector) * perSector : low;
  return range(Math.max(high - first + 1, Math.min(perSector, 8))).map((i) => first + i);
}

/** The whole array, with a box around what is drawn. */
function inset({ shape, name }, axis, touches) {
  const other = axis === shape.length - 1 ? axis - 1 : shape.length - 1;
  const ink = colours();
  const bounds = (i) => [
    touches.reduce((low, { at }) => Math.min(low, at[i]), Infinity),
    touches.reduce(
      (high, { at, span }) => Math.max(high, at[i] + (i === axis ? span : 1)),
      -Infinity,
    ),
  ];
  const [[x0, x1], [y0, y1]] = [axis, other].map(bounds);
  const scale = (INSET - 3) / Math.max(shape[axis], shape[other], x1, y1);
  const extent = (length) => Math.max(length * scale, 1);
  function draw(canvas) {
    const context = Object.assign(surface(canvas, INSET, INSET), {
      fillStyle: ink.rule,
      strokeStyle: ink.ink,
    });
    context.fillRect(1, 1, extent(shape[axis]), extent(shape[other]));
    context.strokeRect(1.5 + x0 * scale, 1.5 + y0 * scale, extent(x1 - x0), extent(y1 - y0));
  }
  return el("canvas.inset", {
    draw,
    title: `Where this lies in ${name}, which is ${shape.join(" × ")}`,
  });
}

/** The array's own elements in the picture, and the lines at its edge and its sectors. */
function backdrop(run, window, place, { rows, columns, sectors }) {
  const { name, shape, strides, origin } = window;
  const { sectorBytes } = run.hardware;
  const { axis } = place;
  const ink = colours();
  const starts = rows.map(({ at }) => place.at(at, 0));
  const offsets = starts.map((at) => at.reduce((sum, n, i) => sum + n * strides[i], origin));
  const offset = (row, column) => offsets[row] + columns[column] * strides[axis];
  const within = starts.map((at) => {
    const fits = inside(window, at.with(axis, 0));
    return columns.map((i) => fits && at[axis] + i >= 0 && at[axis] + i < shape[axis]);
  });
  const lines = [];
  within.forEach((line, row) =>
    line.forEach((here, column) => {
      if (here && offset(row, column) % sectorBytes === 0) {
        lines.unshift({ row, column, side: "left" });
      }
      if (column && here !== line[column - 1]) {
        lines.push({ row, column, side: "left", edge: true });
      }
      if (row && here !== within[row - 1][column]) {
        lines.push({ row, column, side: "top", edge: true });
      }
    }),
  );
  function element(row, column) {
    if (!within[row][column]) return null;
    const wasted = sectors.has(Math.floor(offset(row, column) / sectorBytes));
    const tip = () => `${name}[${place.at(starts[row], columns[column]).join(", ")}]`;
    return { wasted, fill: wasted ? ink.waste : ink.cell, tip };
  }
  return { element, lines };
}

/** How one thread's access looks, and what it does when pointed at. */
function accessCell(state, update, { access, thread, at }, part) {
  const { run } = state;
  const lit = part.lit.has(access);
  const { memory } = run;
  const name = () => memory.element(access, thread);
  const origin = () =>
    access.kind === "store"
      ? { operand: access.site.operands[0], time: access.time, thread, name: name() }
      : { operand: access.site.targets[0], time: access.time + 1, thread, name: name() };
  return {
    label: String(laneOf(thread)),
    thread,
    at,
    made: access.made,
    fill: warpColour(run, warpOf(thread)),
    hatch: access.made || access.fault ? 0 : 1,
    faded: !lit,
    selected: thread === state.thread && lit,
    fault: memory.strays(access, thread),
    tip: () =>
      access.made
        ? `thread ${thread} ${VERBS[access.kind]} ${name()} = ${memory.valueText(access, thread)}`
        : `thread ${thread} ${access.fault ? "was about to access" : "skips"} ${name()}`,
    click: () => update({ thread, origin: access.made ? origin() : null }),
  };
}

/** Where in the picture each thread's access lies. It is worked out once. */
function touchesOf(memory, access, place) {
  const span = Math.ceil(access.size / sizeOf(access.window.type));
  return (access.touches ??= range(memory.run.threads).map((thread) => {
    if (!memory.has(access, thread)) return null;
    const at = memory.position(access, thread);
    const sector = Math.floor(memory.offset(access, thread) / memory.run.hardware.sectorBytes);
    return { access, thread, at, sector, span, row: place.row(at), column: place.column(at) };
  }));
}

/** Choose the rows and columns to draw, and find the access that is on top in each place. */
function survey(state, part, place) {
  const { memory, hardware } = state.run;
  const [{ window }] = part.accesses;
  const touches = [];
  const found = new Map(); // the rows; a `telling` one has more than other threads' skips
  const sectors = new Set();
  inPaintOrder(state, part, (access, thread) => {
    const touch = touchesOf(memory, access, place)[thread];
    touches.push(touch);
    if (!found.has(touch.row)) found.set(touch.row, { key: touch.row, at: touch.at });
    found.get(touch.row).telling ||= access.made || access.fault || thread === state.thread;
    if (access.made && part.lit.has(access)) sectors.add(touch.sector);
  });
  // Skipped accesses come first. Those of another step are less telling than any that was made.
  const mine = touches.filter((each) => each.thread === state.thread && part.lit.has(each.access));
  const own = part.current
    ? (mine[0] ?? touches[0])
    : (mine.find((each) => each.access.made) ?? touches.at(-1));
  const all = [...found.values()].sort((a, b) => a.key - b.key);
  const dropped = new Set(all.filter((row) => !row.telling).slice(MAX_SKIPPED_ROWS));
  const worthwhile = all.filter((row) => !dropped.has(row));
  const rows = around(worthwhile, found.get(own.row), part.maxRows);
  const wraps = window.shape.length === 1 && (window.shape[0] > WRAP || all.some((row) => row.key));
  const perSector = hardware.sectorBytes / sizeOf(window.type);
  const columns = wraps ? range(WRAP) : columnsFor(touches, own.column, perSector);
  const columnAt = new Map(columns.map((key, i) => [key, i]));
  for (const row of rows) row.onTop = columns.map(() => null);
  for (const touch of touches) {
    const column = columnAt.get(touch.column);
    if (column !== undefined) found.get(touch.row).onTop?.fill(touch, column, column + touch.span);
  }
  const which =
    rows.length < worthwhile.length
      ? `, around thread ${own.thread}'s.`
      : "; the others are all predicated off too.";
  const remark = rows.length < all.length && note(`${rows.length} of ${all.length} rows`, which);
  return { touches, rows, columns, sectors, remark };
}

function drawArray(state, part, update, seen) {
  const [{ window }] = part.accesses;
  const { shape } = window;
  const place = layout(window);
  const faulty = faultTest(state);
  const picture = survey(state, part, place);
  const { touches, rows, columns, remark } = picture;
  const { element, lines } = backdrop(state.run, window, place, picture);
  // A thread's neighbouring bytes or halves are joined into one cell, which has room for a label.
  const look = ({ access }) => access.made + 2 * part.lit.has(access) + 4 * Boolean(access.fault);
  const narrow = sizeOf(window.type) < 4;
  const joins = (a, b) => a === b || (narrow && a?.thread === b.thread && look(a) === look(b));
  const drawn = [];
  rows.forEach(({ onTop }, row) =>
    onTop.forEach((touch, column) => {
      if (touch && joins(onTop[column - 1], touch)) drawn.at(-1).span++;
      else {
        const cell = touch ? accessCell(state, update, touch, part) : element(row, column);
        if (cell) drawn.push(Object.assign(cell, { row, column, span: 1 }));
      }
      if (touch) drawn.at(-1).fault ||= faulty(touch.access, touch.thread);
    }),
  );
  const hasInset = shape.length > 1;
  seen.off ||= drawn.some((cell) => cell.hatch);
  seen.waste ||= drawn.some((cell) => cell.wasted);
  seen.edge ||= lines.some((line) => line.edge);
  const grid = drawGrid({
    rows: rows.map(({ at }) => place.label(at)),
    columns: columns.map((i) => (hasInset ? String(i) : `+${i}`)),
    cells: drawn,
    lines,
    width: state.width - (hasInset ? INSET + 6 : 0),
    height: 150,
    name: `Accesses to ${window.name}`,
  });
  return [
    el(
      "div.beside",
      null,
      grid,
      hasInset &&
        el("div.overview", null, inset(window, place.axis, touches), shape.join("\u200b×")),
    ),
    remark,
  ];
}

export function drawGlobal(state, update) {
  const found = requests(state, "global");
  const seen = {};
  if (!found) return panel("global");
  const { group, current, parts } = found;
  const element = panel(
    "global",
    title("Global memory", when(group, update)),
    drawParts(state, parts, "sector", update, (part) => drawArray(state, part, update, seen)),
    legend({
      on: "a lane's access",
      off: seen.off && "predicated off",
      waste: seen.waste && "in a sector, unused",
      edge: seen.edge && "the array's edge",
      sector: "a sector starts",
    }),
  );
  element.classList.toggle("earlier", !current);
}
