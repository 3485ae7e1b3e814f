// The source, the IR and the Numba listing, linked by line. Only the lines in sight exist, so
// this module breaks the long ones itself, and knows how tall each is.

import { el, fill, joined, link, toggle } from "stepper/dom.js";
import { marksAt, search } from "stepper/moves.js";
import { bisect, range } from "stepper/numbers.js";

const ROW = 17;
const CHARACTER = 7.25;
const GUTTER = 6; // characters
const SPARE_ROWS = 2;
const MAX_SCANNED = 20000;
const TOKENS =
  /(#.*$|""".*$|"[^"]*")|\b(and|as|assert|break|class|continue|def|elif|else|for|from|if|import|in|is|lambda|not|or|raise|return|while)\b/s;

const [heading, scroller] = document.getElementById("code").children;
const [sizer, visible] = scroller.children;
const layouts = new WeakMap();
let shown = {}; // a listing's {lines, row(i, text), focus}, with its {texts, tops} and {top, height}

/** Source with half its indentation, or a compiled line with its comment drawn in. */
const narrowed = (line) =>
  Array.isArray(line) ? line[0].replace(/ {3,}# /, "  # ") : line.replace(/^( +)\1/, "$1");

/** Break a line into rows of so many characters, at spaces and brackets where it can. */
function wrap(text, room) {
  const indent = " ".repeat(Math.min(text.search(/\S|$/) + 4, room >> 1));
  const rows = [];
  while (text.length > room) {
    const space = Math.max(...[" ", "(", "["].map((mark) => text.lastIndexOf(mark, room - 1))) + 1;
    const end = space > indent.length ? space : room;
    rows.push(text.slice(0, end));
    text = indent + text.slice(end).trimStart();
  }
  return [...rows, text];
}

/** The lines as they are broken for a width, and how far down each starts and the last ends. */
function layOut(lines, width) {
  if (layouts.get(lines)?.width !== width) {
    const room = Math.max(Math.floor(width / CHARACTER) - GUTTER, 20);
    const broken = lines.map((line) => wrap(narrowed(line), room));
    const tops = [0];
    for (const rows of broken) tops.push(tops.at(-1) + rows.length * ROW);
    layouts.set(lines, { width, texts: broken.map((rows) => rows.join("\n")), tops });
  }
  return layouts.get(lines);
}

function coloured(text) {
  return text
    .split(TOKENS)
    .map(
      (piece, i) =>
        piece && (i % 3 ? el(i % 3 === 1 ? "span.muted" : "span.keyword", null, piece) : piece),
    );
}

function paint(top = scroller.scrollTop) {
  const { texts, tops, height } = shown;
  const lineAt = (y) => Math.max(bisect(tops, (start) => start <= y) - 1, 0);
  const first = lineAt(top - SPARE_ROWS * ROW);
  const end = Math.min(lineAt(top + height + SPARE_ROWS * ROW) + 1, texts.length);
  visible.style.top = `${tops[first]}px`;
  fill(
    visible,
    range(end - first).map((i) => shown.row(first + i, texts[first + i])),
  );
  shown.top = top;
}

scroller.onscroll = () => scroller.scrollTop !== shown.top && paint();

function line(index, content, classes, onclick, tip) {
  return el(
    `div.line${classes}`,
    { onclick, title: tip },
    el("span.number", null, `${index + 1} `.padStart(GUTTER)),
    content,
  );
}

/** Which lines of a file start inside a docstring. */
function proseLines(file) {
  let open = false;
  return (file.prose ??= file.lines.map((text) => {
    const inside = open;
    open = open !== (text.split('"""').length % 2 === 0);
    return inside;
  }));
}

/** Go to the next step that passes a test, or else the latest. */
function goTo(state, update, test) {
  update({ step: search(state, test, 1) ?? search(state, test, -1) ?? state.step, frame: null });
}

function sourceListing(state, update, step) {
  const { run } = state;
  const { file, line: current } = run.place(step);
  const marked = marksAt(state)
    .map((mark) => run.place(mark.step))
    .filter((place) => place.file === file);
  const row = (i, text) => {
    const classes =
      (i + 1 === current ? ".now" : "") +
      (marked.some((place) => place.line === i + 1) ? ".marked" : "");
    const there = (other) => run.place(other).file === file && run.place(other).line === i + 1;
    const content = proseLines(file)[i] ? el("span.muted", null, text) : coloured(text);
    return line(
      i,
      content,
      classes,
      () => goTo(state, update, there),
      "Go to the next time this line runs",
    );
  };
  return { lines: file.lines, row, focus: current - 1 };
}

/** A compiled listing, with the instructions that the step runs lit. */
function compiledListing(state, update, step) {
  const { run } = state;
  const lines = run.listings[state.listing];
  const here = run.place(step);
  const start = run.time(step);
  const end = Math.min(run.time(run.ends[step]), start + MAX_SCANNED);
  const sites = new Set(run.events.slice(start, end));
  const under = (place) => place && (place === here || under(place.caller));
  const exact = lines.some(([, , site]) => sites.has(site));
  const lit = ([, place, site]) => (exact ? sites.has(site) : under(run.places[place]));
  const row = (i, text) => {
    const [, number, site] = lines[i];
    const place = run.places[number];
    const go = () => {
      const later = run.events.indexOf(site, run.time(state.step + 1));
      const time = later < 0 ? run.events.lastIndexOf(site) : later;
      if (time >= 0) update({ step: run.stepAt(time) });
      else goTo(state, update, (other) => run.place(other) === place);
    };
    return line(
      i,
      coloured(text),
      lit(lines[i]) ? ".now" : "",
      go,
      place ? `${place.file.name}:${place.line}  ${place.text}` : "",
    );
  };
  const first = lines.findIndex(lit);
  const soon = new Set(first < 0 ? run.events.slice(end, end + 200) : []);
  const focus = first < 0 ? lines.findIndex(([, , site]) => soon.has(site)) : first;
  return { lines, row, focus, empty: first < 0 };
}

export function drawCode(state, update) {
  const { run, listing } = state;
  const stack = run.stack(state.step);
  const step = stack[state.frame] ?? state.step;
  const { file, line: number, text } = run.place(step);
  const previous = shown;
  const top = previous.top ?? 0;
  shown = (listing === "Source" ? sourceListing : compiledListing)(state, update, step);
  Object.assign(shown, layOut(shown.lines, state.listingWidth), { height: state.listingHeight });
  fill(
    heading,
    el(
      "div.title",
      null,
      el(
        "span.pair",
        null,
        ["Source", "IR", "Numba"].map((name) =>
          toggle(name, name === listing, () => update({ listing: name })),
        ),
      ),
      el("span.muted.mono", { id: "place" }, `${file.name}:${number}`),
    ),
    el(
      "p.stack",
      null,
      joined(
        stack.map((at, frame) =>
          link(
            at === step ? run.place(at).name : run.place(at).name.split(".").at(-1),
            () => update({ frame }),
            {
              "aria-current": at === step,
              title: "Show this call",
            },
          ),
        ),
        " › ",
      ),
    ),
    listing !== "Source" && el("p.note.mono", null, text, shown.empty && "  (compiles to nothing)"),
  );
  const { tops, focus, height } = shown;
  sizer.style.height = `${tops.at(-1)}px`;
  const inSight = tops[focus] >= top + ROW && tops[focus + 1] < top + height - 4 * ROW;
  const stays = focus < 0 || (tops === previous.tops && (inSight || focus === previous.focus));
  const wanted = stays ? top : tops[focus] - Math.floor(height / 3 / ROW) * ROW;
  paint(Math.max(0, Math.min(wanted, tops.at(-1) - height)));
  // Scrolling forces a layout, so it waits until every panel has been drawn.
  return () => shown.top !== top && scroller.scrollTo(0, shown.top);
}
