// The block's threads, a warp to a row: who runs, who is predicated off, or any variable's values.

import { aside, colours, el, legend, note, panel, title, warpColour } from "stepper/dom.js";
import { drawGrid } from "stepper/grid.js";
import { marksAt } from "stepper/moves.js";
import { range } from "stepper/numbers.js";
import { WARP, laneOf, warpOf } from "stepper/run.js";
import { Scope, everywhere } from "stepper/scope.js";

const ITERATORS = ["iterator"];
const ITERATOR_FIELDS = ["thread_offset[1]", "thread_offset[2]", "predicates"];
const MAX_WEIGHED = 256; // accesses; a step with more is a long call, and only its mask is shown

/** For each thread, the share of its accesses at this step that it skips. */
function skippedShares(run, step) {
  const { memory, vectors } = run;
  const own = memory.within(step);
  const skipped = new Array(run.threads).fill(0);
  const all = new Array(run.threads).fill(0);
  const accesses = own.length > MAX_WEIGHED ? [] : new Set(own.flatMap((a) => [a, ...a.partners]));
  for (const access of accesses) {
    for (const thread of vectors.members(access.mask)) {
      all[thread]++;
      if (!access.made && !access.fault) skipped[thread]++;
    }
  }
  return skipped.map((count, thread) => count && (count === all[thread] ? 1 : 0.5));
}

/** A variable's text in each running thread, or null if it has no value here. */
function valuesOf({ run, step, colourBy }) {
  const frame =
    colourBy && Scope.frames(run, step, 0).findLast((each) => each.find(colourBy) !== undefined);
  if (!frame) return null;
  const node = frame.find(colourBy);
  return range(run.threads).map((thread) =>
    run.runs(step, thread) ? Object.assign(frame, { thread }).text(node, 3) : null,
  );
}

/** Shade values by their rank, from pale to strong. */
function shades(values) {
  const distinct = [...new Set(values)].filter((value) => value !== null);
  distinct.sort((a, b) => a - b || a.localeCompare(b, "en", { numeric: true }));
  const rank = new Map(distinct.map((value, i) => [value, i / Math.max(distinct.length - 1, 1)]));
  return { distinct, of: (value) => `hsl(205 65% ${93 - 38 * rank.get(value)}%)` };
}

/** The variables that the lanes can show. */
function choices({ run, step, thread }, frames) {
  const scope = new Scope(run, step, thread);
  const named = scope
    .children(scope.node)
    .filter(([, node]) => scope.kind(node) === "number")
    .map(([name]) => name);
  const iterators = everywhere(frames, ITERATORS).flatMap(({ before, path }) =>
    ITERATOR_FIELDS.map((field) => `${path}.${field}`).filter(
      (each) => before.find(each) !== undefined,
    ),
  );
  return [...named, ...iterators];
}

/** Changing a menu is slow, so it lists the choices only while it has the focus. */
function chooser(state, update, frames) {
  const { colourBy, choosing } = state;
  const options = [...new Set(["", ...(choosing ? choices(state, frames) : []), colourBy])];
  return el(
    "label.note",
    null,
    "show ",
    el(
      "select",
      {
        onchange: ({ target }) => update({ colourBy: target.value }),
        onfocus: () => update({ choosing: true }),
        onblur: () => update({ choosing: false }),
        draw: (select) => select.value === colourBy || (select.value = colourBy),
      },
      options.map((name) => el("option", { value: name }, name || "the mask")),
    ),
  );
}

export function drawLanes(state, update, frames) {
  const { run, step, width } = state;
  const ink = colours();
  const shares = skippedShares(run, step);
  const values = valuesOf(state);
  const shade = values && shades(values);
  const faulty = new Set(marksAt(state).map((mark) => mark.thread));
  const cells = range(run.threads).map((thread) => {
    const runs = run.runs(step, thread);
    const value = values?.[thread];
    const fill = !runs ? ink.inactive : values ? shade.of(value) : warpColour(run, warpOf(thread));
    const doing =
      shares[thread] === 1 ? "skips" : shares[thread] ? "skips some" : runs ? "runs" : "inactive";
    return {
      row: warpOf(thread),
      column: laneOf(thread),
      fill,
      plain: !runs,
      doing,
      hatch: values ? 0 : shares[thread],
      label: values ? (value ?? "").replace(/^(T)rue$|^(F)alse$/, "$1$2") : "",
      selected: thread === state.thread,
      fault: faulty.has(thread),
      tip: () => `thread ${thread}: ${doing}${value ? `, ${state.colourBy} = ${value}` : ""}`,
      click: () => update({ thread }),
    };
  });
  const running = run.vectors.members(run.masks[run.time(step)]).length;
  const shown = new Set(cells.map((cell) => cell.doing));
  panel(
    "lanes",
    title(
      "Lanes",
      el("span.muted", null, `${running} of ${run.threads} threads run this`),
      aside(chooser(state, update, frames)),
    ),
    drawGrid({
      rows: range(Math.ceil(run.threads / WARP)).map((warp) => `warp ${warp}`),
      columns: range(Math.min(WARP, run.threads)).map(String),
      cells,
      width,
      height: 110,
      name: "The block's threads",
    }),
    values
      ? note(`${state.colourBy} goes from ${shade.distinct[0]} (pale) to ${shade.distinct.at(-1)}.`)
      : legend({
          on: "runs",
          some: shown.has("skips some") && "skips some accesses",
          off: shown.has("skips") && "predicated off",
          inactive: shown.has("inactive") && "inactive",
          selected: "selected",
        }),
    state.colourBy && !values && note(`${state.colourBy} has no value here.`),
  );
}
