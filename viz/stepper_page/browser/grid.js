// A grid of cells on a canvas, in the page's one visual language. Lanes, tiles and banks all use it.

import { colours, el, surface } from "stepper/dom.js";

const DIGIT_WIDTH = 6.2;
const SMALL_DIGIT_WIDTH = 5;
const HEADER = 13;
const MIN_LABELLED_HEIGHT = 10;
const LABEL_INK = "#1a1a1a";

/**
 * @typedef {object} Cell
 * @property {number} row
 * @property {number} column
 * @property {number} [span] how many columns it covers
 * @property {string} [fill]
 * @property {number} [hatch] the share of its height, from the bottom, that is hatched
 * @property {string} [label]
 * @property {boolean} [plain] whether it is background, and its label takes the page's muted ink
 * @property {boolean} [faded]
 * @property {boolean} [selected]
 * @property {boolean} [fault]
 * @property {() => string} [tip]
 * @property {() => void} [click]
 */

const hatchings = new Map();

function hatching({ paper, hatch }) {
  if (!hatchings.has(hatch)) {
    const tile = new OffscreenCanvas(4, 4);
    const pen = tile.getContext("2d");
    pen.fillStyle = paper;
    pen.fillRect(0, 0, 4, 4);
    Object.assign(pen, { fillStyle: hatch, globalAlpha: 0.6 });
    for (let i = 0; i < 4; i++) pen.fillRect(i, 3 - i, 1, 1);
    hatchings.set(hatch, pen.createPattern(tile, "repeat"));
  }
  return hatchings.get(hatch);
}

/**
 * Cells that have a fill should not overlap.
 * @param {object} grid
 * @param {string[]} grid.rows their labels
 * @param {string[]} grid.columns theirs; as many as fit are drawn
 * @param {Cell[]} grid.cells
 * @param {{row: number, column: number, side: "left" | "top", edge?: boolean}[]} [grid.lines]
 */
export function drawGrid(grid) {
  const { rows, columns, width, height } = grid;
  const left = Math.ceil(Math.max(...rows.map((label) => label.length)) * DIGIT_WIDTH) + 5;
  const across = Math.min(34, (width - left - 2) / columns.length);
  const down = Math.max(MIN_LABELLED_HEIGHT + 1, Math.min(18, Math.floor(height / rows.length)));
  const ruler = new Ruler(left, across, down);
  const size = [ruler.x(columns.length) + 2, ruler.y(rows.length) + 2];

  function draw(canvas) {
    const context = surface(canvas, ...size);
    paintHeadings(context, ruler, grid);
    paintCells(context, ruler, grid);
    paintLines(context, ruler, grid);
    paintOutlines(context, ruler, grid);
    const under = (event) => grid.cells.findLast((cell) => ruler.contains(cell, event));
    canvas.removeAttribute("title");
    canvas.onclick = (event) => under(event)?.click?.();
    canvas.onmousemove = (event) => (canvas.title = under(event)?.tip?.() ?? "");
    Object.assign(canvas, { cells: grid.cells, box: (cell) => ruler.box(cell) });
  }
  return el(
    "div.grid",
    { style: `width: ${size[0]}px; height: ${size[1]}px` },
    el("canvas", { role: "img", "aria-label": grid.name, draw }),
  );
}

/** Where rows, columns and cells lie on the canvas. */
class Ruler {
  constructor(left, across, down) {
    Object.assign(this, { left, across, down, gap: across > 6 ? 1 : 0 });
  }

  x(column) {
    return this.left + Math.round(column * this.across);
  }

  y(row) {
    return HEADER + row * this.down;
  }

  box({ row, column, span = 1 }) {
    const x = this.x(column);
    return { x, y: this.y(row), w: this.x(column + span) - x - this.gap, h: this.down - 1 };
  }

  contains(cell, { offsetX, offsetY }) {
    const { x, y, w, h } = this.box(cell);
    return offsetX >= x && offsetX < x + w + this.gap && offsetY >= y && offsetY <= y + h;
  }
}

function paintHeadings(context, ruler, { rows, columns }) {
  Object.assign(context, {
    font: "10px sans-serif",
    textBaseline: "middle",
    textAlign: "right",
    fillStyle: colours().muted,
  });
  rows.forEach((label, row) => context.fillText(label, ruler.left - 4, ruler.y(row + 0.5) + 1));
  context.textAlign = "center";
  const widest = Math.max(...columns.map((label) => label.length)) * DIGIT_WIDTH + 2;
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(widest / ruler.across)));
  for (let column = 0; column < columns.length; column += every) {
    context.fillText(columns[column], ruler.x(column + 0.5), HEADER / 2);
  }
}

/** Cells are painted a coat at a time, since changing the pen costs more than using it. */
function paintCells(context, ruler, { cells }) {
  const ink = colours();
  const cramped = ruler.across * (cells.at(-1)?.span ?? 1) < 15;
  const digitWidth = cramped ? SMALL_DIGIT_WIDTH : DIGIT_WIDTH;
  if (cramped) context.font = "8px sans-serif";

  function coat(some, styleOf, paint) {
    for (const [style, alike] of Map.groupBy(some, styleOf)) {
      if (!style) continue;
      context.fillStyle = style;
      context.beginPath();
      for (const cell of alike) paint(ruler.box(cell), cell);
      context.fill();
    }
  }
  const whole = ({ x, y, w, h }) => context.rect(x, y, w, h);
  const share = ({ x, y, w, h }, { hatch }) => context.rect(x, y + h * (1 - hatch), w, h * hatch);
  function write({ x, y, w, h }, { label }) {
    if (Math.max(label.length, 2) * digitWidth > w + ruler.gap) return;
    context.fillText(label, x + w / 2, y + (h + 1) / 2);
  }
  function labelInk({ fill, plain, hatch, faded, selected }) {
    if (plain || (hatch && !selected)) return ink.muted;
    return fill && !hatch && !faded ? LABEL_INK : ink.ink;
  }
  const pattern = hatching(ink);
  for (const [faded, some] of Map.groupBy(cells, (cell) => Boolean(cell.faded))) {
    if (faded) coat(some, () => ink.cell, whole);
    context.globalAlpha = faded ? 0.4 : 1;
    coat(some, (cell) => cell.hatch !== 1 && cell.fill, whole);
    coat(some, (cell) => cell.hatch && pattern, share);
    context.globalAlpha = faded ? 0.55 : 1;
    coat(some, (cell) => cell.label && labelInk(cell), write);
    context.globalAlpha = 1;
  }
}

function paintLines(context, ruler, { lines = [] }) {
  const ink = colours();
  for (const { row, column, side, edge } of lines) {
    context.fillStyle = edge ? ink.accent : ink.muted;
    const thickness = edge ? 2 : 1;
    const [x, y] = [ruler.x(column) - 1, ruler.y(row) - 1];
    if (side === "left") context.fillRect(x, y, thickness, ruler.down);
    else context.fillRect(x, y, ruler.x(column + 1) - x, thickness);
  }
}

function paintOutlines(context, ruler, { cells }) {
  const ink = colours();
  for (const cell of cells.filter((each) => each.selected || each.fault)) {
    const { x, y, w, h } = ruler.box(cell);
    // A rim of the page's own colour keeps an outline visible on any fill.
    Object.assign(context, { strokeStyle: ink.paper, lineWidth: 1 });
    if (h > 13) context.strokeRect(x + 1.5, y + 1.5, w - 3, h - 3);
    Object.assign(context, { strokeStyle: cell.fault ? ink.fault : ink.ink, lineWidth: 2 });
    context.strokeRect(x, y, w, h);
    if (cell.fault && cell.selected) {
      context.strokeStyle = ink.ink;
      context.strokeRect(x - 2, y - 2, w + 4, h + 4);
    }
  }
}

/** Keep at most so many of some sorted keys, around one of them. */
export function around(keys, centre, most) {
  const start = Math.max(0, Math.min(keys.indexOf(centre) - most / 2, keys.length - most));
  return keys.slice(start, start + most);
}
