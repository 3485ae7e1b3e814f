// The top of the page: where we are, the moves, the timeline and the findings.

import {
  aside,
  colours,
  el,
  fill,
  joined,
  link,
  note,
  panel,
  prose,
  surface,
  toggle,
} from "stepper/dom.js";
import { move } from "stepper/moves.js";
import { bisect, count } from "stepper/numbers.js";
import { laneOf, warpOf } from "stepper/run.js";

const BAND = 11;
const ARITHMETIC = /^(fma|dp4a|mul|add|sub|div|mma)/;

const point = (axes) => (axes.length > 1 ? `(${axes.join(", ")})` : String(axes[0]));

/** A button whose text is a symbol has a name too. */
const button = (text, title, onclick, name) =>
  el("button", { onclick, title, "aria-label": name }, text);

/** Build the parts that stay put while stepping, so that they keep the keyboard's focus. */
export function buildControls(state, update, page) {
  const { run } = state;
  const go = (name, direction) => () => update(move(state, name, direction));
  const pair = (name, key, text = name) =>
    el(
      "span.pair",
      null,
      button("‹", `Back: ${text} (Shift+${key})`, go(name, -1), `previous ${name}`),
      button(`${name} ›`, `Forward: ${text} (${key})`, go(name, 1), `next ${name}`),
    );
  const number = (key, most) =>
    el("input", {
      type: "number",
      id: `${key}-number`,
      min: 0,
      max: most,
      "aria-label": key,
      onchange: (event) => update({ [key]: Math.trunc(Number(event.target.value)) }),
      onkeydown: (event) => void (event.key === "Enter" && event.target.blur()),
    });
  const launches =
    page.launches.length > 1 &&
    el(
      "select",
      { "aria-label": "launch", onchange: (event) => page.open(Number(event.target.value)) },
      page.launches.map(({ title }, i) =>
        el("option", { value: i, selected: i === state.launch }, `${i + 1}. ${title}`),
      ),
    );
  panel(
    "header",
    el("h1", null, run.kernel),
    launches,
    page.launched > page.launches.length &&
      el("span.muted", null, `${page.launches.length} of ${page.launched} launches`),
    el("span.muted", null, `block ${point(run.block)} in a grid of ${run.grid.join(" × ")}`),
    el("label", null, "thread ", number("thread", run.threads - 1)),
    el("span.muted", { id: "who" }),
    aside(
      el("span.muted", { id: "phase" }),
      el(
        "label",
        null,
        "step ",
        number("step", run.length - 1),
        el("span.muted", null, ` (0 to ${run.length - 1})`),
      ),
      button("◐", "Light or dark", () => update({ dark: !state.dark }), "light or dark"),
      button("Help", "Keys and words (?)", () => document.getElementById("help").showModal()),
    ),
  );
  panel(
    "controls",
    el(
      "span.pair",
      null,
      button("|‹", "First step (Home)", () => update({ step: 0 }), "first step"),
      button("‹ back", "Previous statement (←)", go("step", -1)),
      button("next ›", "Next statement (→)", go("step", 1)),
      button("›|", "Last step (End)", () => update({ step: run.length - 1 }), "last step"),
    ),
    run.places.some((place) => place.depth) && [
      pair("into", "I", "enter any call"),
      pair("over", "O", "enter no call"),
      pair("out", "U", "leave this call"),
    ],
    el("span.muted", null, "go to"),
    run.memory.groups.global.length > 0 && pair("global", "G", "global access"),
    run.memory.groups.shared.length > 0 && pair("shared", "S", "shared access"),
    run.barriers.length > 0 && pair("barrier", "B"),
    run.findings.some((each) => each.marks.length) && pair("finding", "F"),
    toggle("follow this thread", false, () => update({ follow: !state.follow }), {
      id: "follow",
      title: "Stop only where this thread runs (L)",
    }),
  );
  panel(
    "timeline",
    el("div.bands", null, "global\nshared\nmaths"),
    el(
      "div.track",
      null,
      el("canvas"),
      el("input", {
        type: "range",
        id: "scrubber",
        max: run.length - 1,
        "aria-label": "timeline",
        title: "Loads stand on top of their band and stores below. A full line is a barrier.",
        oninput: (event) => update({ step: run.outsideLibrary(Number(event.target.value)) }),
      }),
    ),
  );
}

/** The whole run at a glance. It changes only with the theme and the window. */
export function drawTimeline({ run }) {
  const canvas = document.querySelector("#timeline canvas");
  const width = canvas.parentElement.clientWidth;
  const context = surface(canvas, width, 3 * BAND);
  const ink = colours();
  const pitch = (width - 3) / Math.max(run.length - 1, 1);
  const wide = Math.max(2, Math.min(pitch * 0.8, 24));
  const tick = (step, y, height, thickness = wide) =>
    context.fillRect(Math.round(step * pitch + 1.5 - thickness / 2), y, thickness, height);
  context.fillStyle = ink.hatch;
  let step = -1;
  let last = null;
  run.events.forEach((number) => {
    const { kind, op, targets } = run.sites[number];
    if (kind === "step") step++;
    else if (step !== last && op && ARITHMETIC.test(op) && run.operands[targets[0]]?.data) {
      tick((last = step), 2 * BAND + 2, BAND - 4);
    }
  });
  context.fillStyle = ink.accent;
  for (const { step: at, kind, window, made } of run.memory.visible) {
    if (made) tick(at, (window.space === "shared" ? BAND : 0) + (kind === "load" ? 1 : 5), 5);
  }
  context.fillStyle = ink.muted;
  for (const at of run.barriers) tick(at, 0, 3 * BAND, 1);
  context.fillStyle = ink.fault;
  for (const { marks } of run.findings) for (const mark of marks) tick(mark.step, 0, 3 * BAND, 3);
}

function findingRow({ run }, { summary, hint, marks, elsewhere }, update) {
  const here = marks.map(({ thread, step, action }) =>
    link(`thread ${thread} ${action} (line ${run.place(run.outsideLibrary(step)).line})`, () =>
      update({ step, thread }),
    ),
  );
  const away = elsewhere.map(
    ({ block, thread, action }) => `in block ${point(block)}, thread ${point(thread)} ${action}`,
  );
  return el(
    "div",
    null,
    el("span.bad", null, prose(summary)),
    ": ",
    joined([...here, ...away], "; "),
    ". ",
    el(
      "span.muted",
      null,
      marks.length
        ? ["Try: ", prose(hint)]
        : `Trace block ${point(elsewhere[0]?.block ?? run.block)} to step to it.`,
    ),
  );
}

export function drawPosition(state, update) {
  const { run, step, thread } = state;
  const byId = (id) => document.getElementById(id);
  byId("step-number").value = byId("scrubber").value = step;
  byId("thread-number").value = thread;
  byId("follow").setAttribute("aria-pressed", state.follow);
  const index = run.blockDim.map(
    (extent, axis) =>
      Math.floor(thread / run.blockDim.slice(0, axis).reduce((a, b) => a * b, 1)) % extent,
  );
  fill(
    byId("who"),
    `warp ${warpOf(thread)}, lane ${laneOf(thread)}`,
    index.length > 1 && `, threadIdx ${point(index)}`,
  );
  fill(
    byId("phase"),
    run.barriers.length > 0 &&
      `${bisect(run.barriers, (at) => at < step)} of ${count(run.barriers.length, "barrier")} passed`,
  );
  panel(
    "findings",
    run.findings.map((finding) => findingRow(state, finding, update)),
    run.thinnedFrom !== null &&
      note(
        `To stay small, this page thins out data from step ${run.thinnedFrom} on, sums first and `,
        "scattered addresses last. They show as ?. The trace in Python has everything.",
      ),
  );
}
