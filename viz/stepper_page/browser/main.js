// The one state object, the one way to change it, and the keyboard. Views only draw the state.

import { drawCanvases, fill, warpColour } from "stepper/dom.js";
import { move, opening } from "stepper/moves.js";
import { Run, WARP, warpOf } from "stepper/run.js";
import { framesOf } from "stepper/scope.js";
import { sentence } from "stepper/sentence.js";
import { drawCode } from "stepper/view_code.js";
import { buildControls, drawPosition, drawTimeline } from "stepper/view_controls.js";
import { drawGlobal } from "stepper/view_global.js";
import { drawLanes } from "stepper/view_lanes.js";
import { drawNextRead, drawOrigin } from "stepper/view_origin.js";
import { drawShared } from "stepper/view_shared.js";
import { drawFragments, drawIterators, drawVariables } from "stepper/view_thread.js";

const page = { ...JSON.parse(document.getElementById("content").textContent), open };
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const framed = document.body.classList.toggle("framed", location.href === "about:srcdoc");
const PANEL_PADDING = 18;
const SCROLLBAR = 14;
const FRAMED_LISTING = 272; // the most that page.css gives it in a notebook

const state = {
  /** @type {Run} */ run: null,
  launch: null,
  step: 0,
  thread: 0,
  follow: false, // whether moves stop only where the thread runs
  frame: null, // the call whose source and variables are shown; null for the innermost
  request: null, // the one access that the memory panels pick out
  /** @type {import("stepper/origin.js").Source | null} */ origin: null,
  listing: "Source",
  colourBy: "", // the variable that the lanes show
  choosing: false, // whether the menu for that has the focus
  showWriters: false,
  expanded: {}, // whether each variable's fields show, by its path
  dark: prefersDark.matches,
  width: 0,
  sideWidth: 0,
  listingWidth: 0,
  listingHeight: 0, // of the panels, measured when the window changes
};

const VIEWS = [
  drawPosition,
  drawVariables,
  drawLanes,
  drawGlobal,
  drawShared,
  drawOrigin,
  drawNextRead,
  drawIterators,
  drawFragments,
];

let remembering;

/** Change the state, and draw it. */
function update(changes) {
  if ("step" in changes && changes.step !== state.step) {
    Object.assign(state, { frame: null, request: null });
  }
  Object.assign(state, changes);
  const clamp = (value, count) => Math.max(0, Math.min(value || 0, count - 1));
  state.step = clamp(state.step, state.run.length);
  state.thread = clamp(state.thread, state.run.threads);
  if ("dark" in changes) {
    document.documentElement.dataset.theme = state.dark ? "dark" : "light";
    drawTimeline(state);
  }
  draw();
  if (changes.origin) document.getElementById("origin").scrollIntoView({ block: "nearest" });
  clearTimeout(remembering);
  remembering = setTimeout(remember, 150);
}

function draw() {
  fill(document.getElementById("sentence"), sentence(state, update));
  const scroll = drawCode(state, update);
  const frames = framesOf(state);
  for (const view of VIEWS) view(state, update, frames);
  // Set on an ancestor, this would restyle all that is inside it.
  for (const element of document.querySelectorAll("#sentence, .on, .some")) {
    element.style.setProperty("--warp", warpColour(state.run, warpOf(state.thread)));
  }
  drawCanvases();
  scroll();
}

function measure() {
  const inner = (id) => {
    const column = document.getElementById(id);
    const flowing = parseFloat(getComputedStyle(column).columnWidth); // if its panels go side by side
    return (flowing || column.offsetWidth - SCROLLBAR) - PANEL_PADDING;
  };
  return {
    width: inner("block"),
    sideWidth: inner("thread"),
    listingWidth: inner("code"),
    listingHeight: framed ? FRAMED_LISTING : document.getElementById("code").clientHeight - 60,
    dark: state.dark,
  };
}

/** Keep the position in the address bar, where there is one. */
function remember() {
  const { launch, step, thread } = state;
  const position = new URLSearchParams({
    ...(page.launches.length > 1 && { launch }),
    step,
    thread,
  });
  if (!framed) history.replaceState(null, "", `#${position}`);
}

async function open(launch, position = {}) {
  if (launch !== state.launch) {
    const run = await Run.unpack(page.launches[launch]);
    const { step, thread } = { ...opening(run), ...(launch === page.main && page.position) };
    Object.assign(state, { run, launch, step, thread, frame: null, request: null, origin: null });
    buildControls(state, update, page);
    drawPosition(state, update);
    // With no fragments and no shared memory, the third column would stand empty.
    const simple = run.windows.every(({ space }) => space === "global" || space === "constant");
    document.body.classList.toggle("simple", simple);
  }
  update({ ...measure(), ...position });
}

function openFromAddress() {
  const given = [...new URLSearchParams(location.hash.slice(1))].filter(([, value]) =>
    /^\d+$/.test(value),
  );
  const { launch, ...position } = Object.fromEntries(
    given
      .filter(([key]) => ["launch", "step", "thread"].includes(key))
      .map(([key, value]) => [key, Number(value)]),
  );
  return open(launch in page.launches ? launch : page.main, position);
}

const LETTERS = {
  i: "into",
  o: "over",
  u: "out",
  b: "barrier",
  a: "access",
  g: "global",
  s: "shared",
  f: "finding",
};

function keyChanges({ key, shiftKey }) {
  const name = LETTERS[key.toLowerCase()];
  const stride = shiftKey ? WARP : 1;
  if (name) return move(state, name, shiftKey ? -1 : 1);
  switch (key) {
    case "ArrowRight":
      return move(state, "step", 1);
    case "ArrowLeft":
      return move(state, "step", -1);
    case "ArrowDown":
      return { thread: state.thread + stride };
    case "ArrowUp":
      return { thread: state.thread - stride };
    case "Home":
      return { step: 0 };
    case "End":
      return { step: state.run.length - 1 };
    case "l":
      return { follow: !state.follow };
    case "Escape":
      return { origin: null, request: null };
    default:
      return null;
  }
}

function onKey(event) {
  const help = document.getElementById("help");
  if (
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    help.open ||
    event.target.matches("[type=number]") ||
    (event.target.matches("select") && ["ArrowUp", "ArrowDown"].includes(event.key))
  ) {
    return;
  }
  if (["Enter", " "].includes(event.key) && event.target.role === "button") {
    event.preventDefault();
    return event.target.click();
  }
  if (event.key === "?") return help.showModal();
  const changes = keyChanges(event);
  if (!changes) return;
  event.preventDefault();
  event.target.closest("select")?.blur();
  update(changes);
}

/** After a choice with the pointer, ↑ and ↓ go back to picking threads. */
function releaseMenus() {
  let pointing = false;
  addEventListener("pointerdown", () => (pointing = true));
  addEventListener("keydown", () => (pointing = false));
  addEventListener("change", ({ target }) => pointing && target.closest("select")?.blur());
}

/** In a notebook, the frame is as tall as the page has yet been, so stepping does not shake it. */
function fitFrame() {
  let [width, height] = [0, 0];
  const observer = new ResizeObserver(() => {
    if (!innerWidth) return; // The cell is hidden.
    height = Math.max(innerWidth === width ? height : 0, document.body.offsetHeight + 1);
    width = innerWidth;
    parent.postMessage({ height }, "*");
  });
  function tell() {
    observer.disconnect();
    observer.observe(document.body);
  }
  addEventListener("message", tell); // The notebook asks once it is listening.
  tell();
}

await openFromAddress();
if (framed) fitFrame();
releaseMenus();
addEventListener("keydown", onKey);
addEventListener("hashchange", openFromAddress);
addEventListener("resize", () => update(measure()));
prefersDark.addEventListener("change", () => update({ dark: prefersDark.matches }));

// For scripts that drive the page.
window.stepper = { state, update };
