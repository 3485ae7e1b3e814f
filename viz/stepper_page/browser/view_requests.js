// What the global and the shared panel have in common: which accesses to draw, and what they cost.

import { code, el, link, note, toggle } from "stepper/dom.js";
import { marksAt } from "stepper/moves.js";
import { count } from "stepper/numbers.js";
import { warpOf } from "stepper/run.js";

const MAX_ARRAYS = 6;
const MAX_CHIPS = 16;
const MAX_DRAWN = 160;
const MAX_ROWS = 32;
const MAX_FADED_ROWS = 8;

/**
 * The accesses to draw for one space, an array and a kind at a time.
 * @returns {{group: object, current: boolean, parts: object[]} | null} a part's `lit` are those in focus
 */
export function requests({ run, step, request }, space) {
  const group = run.memory.groupFor(space, step);
  if (!group) return null;
  const inner = group.when === "now" && step !== group.step ? run.memory.within(step) : [];
  const current = group.when === "now" || group.when === "inside";
  const alike = Map.groupBy(group.accesses, (access) => `${access.kind} ${access.window.name}`);
  const parts = [...alike.values()].slice(0, MAX_ARRAYS).map((all) => {
    const accesses = all.slice(0, MAX_DRAWN);
    const focus = accesses.includes(request)
      ? [request]
      : inner.filter((access) => accesses.includes(access));
    return {
      accesses,
      current,
      maxRows: current ? MAX_ROWS : MAX_FADED_ROWS,
      lit: new Set(focus.length ? focus.flatMap((a) => [a, ...a.partners]) : accesses),
    };
  });
  return { group, current, parts };
}

/** Say when the drawn accesses happen, unless that is now. */
export function when({ when, step }, update) {
  const words = {
    inside: "first in this call, at ",
    earlier: "none here; the last was at ",
    later: "none yet; the first is at ",
  }[when];
  return (
    words &&
    el(
      "span.muted",
      null,
      words,
      link(`step ${step}`, () => update({ step })),
    )
  );
}

/** The bytes that the findings at this step are about, as a test of an access and a thread. */
export function faultTest(state) {
  const { run } = state;
  const marks = marksAt(state).filter((mark) => mark.access !== null);
  return (access, thread) =>
    marks.some((mark) => run.accesses[mark.access] === access && mark.thread === thread);
}

/** "load `a`: warp 0 takes 5 sectors (ideal 4) in 2 requests", and a chip for each request. */
function costLine(state, { accesses, lit }, unit, update) {
  const warp = warpOf(state.thread);
  const [{ kind, window }] = accesses;
  const made = accesses.filter((access) => access.cost?.[warp]);
  const counted = made.filter((access) => lit.has(access));
  const [cost, ideal] = ["cost", "ideal"].map((key) =>
    counted.reduce((sum, access) => sum + access[key][warp], 0),
  );
  const figures = counted.length
    ? [
        `warp ${warp}: `,
        el(cost > ideal ? "span.bad" : "span", { "data-cost": cost }, count(cost, unit)),
        ` (ideal ${ideal}) in ${count(counted.length, "request")}`,
      ]
    : window.space !== "constant" &&
      !accesses.some((access) => access.fault) &&
      `warp ${warp} makes no request`;
  const chips =
    made.length > 1 &&
    made.length <= MAX_CHIPS &&
    el(
      "span.chips",
      null,
      made.map((access, i) => {
        const chosen = state.request === access;
        return toggle(String(i + 1), chosen, () => update({ request: chosen ? null : access }), {
          title: `Show only request ${i + 1}: ${count(access.cost[warp], unit)}, ideal ${access.ideal[warp]}`,
        });
      }),
    );
  return el(
    "div.title",
    null,
    el("span", null, `${kind} `, code(window.name)),
    el("span.muted", null, figures),
    chips,
  );
}

/** Each part's cost, and under that its picture if the page has the addresses for one. */
export const drawParts = (state, parts, unit, update, draw) =>
  parts.map((part) => [
    costLine(state, part, unit, update),
    part.accesses.every((access) => access.placed)
      ? draw(part)
      : note("This page had no room for these addresses."),
  ]);

/**
 * Call `visit` for each thread of each access, so that what should be on top comes last: skipped
 * accesses, those out of focus, the other warps, the selected warp, and the selected thread.
 */
export function inPaintOrder({ run, thread: selected }, { accesses, lit }, visit) {
  const rank = (access) => 2 * access.made + lit.has(access);
  const layer = (thread) => (thread === selected ? 2 : Number(warpOf(thread) === warpOf(selected)));
  const layers = Map.groupBy(accesses, rank);
  for (const key of [...layers.keys()].sort()) {
    for (const wanted of [0, 1, 2]) {
      for (const access of layers.get(key)) {
        for (const thread of run.vectors.members(access.mask)) {
          if (layer(thread) === wanted) visit(access, thread);
        }
      }
    }
  }
}
