// Views describe elements, and `fill` changes only what differs from the last time. That keeps a
// step within one frame, and the keyboard's focus where it was. Text only enters as text nodes.

import { remembered } from "stepper/numbers.js";

const MAX_NAME = 22; // characters; the value of a longer one goes on the next line

const parse = remembered((selector) => {
  const [tag, ...classes] = selector.split(".");
  return { tag, className: classes.join(" ") };
});

/**
 * `el("p.note", { title }, "text")`. Children may be nested lists, and falsy ones are dropped.
 * A `draw` property is later called with the element, which is how canvases are painted.
 */
export function el(selector, properties, ...children) {
  const { tag, className } = parse(selector);
  return { tag, className, properties: properties ?? {}, children };
}

const undrawn = [];

/** Call the `draw` properties. Setting a canvas's font settles every style, so they come last. */
export function drawCanvases() {
  for (const element of undrawn.splice(0)) element.described.properties.draw(element);
}

function flatten(items, into = []) {
  for (const item of items) {
    if (Array.isArray(item)) flatten(item, into);
    else if (item) into.push(item);
  }
  return into;
}

const create = ({ tag }) =>
  Object.assign(document.createElement(tag), { described: { tag, className: "", properties: {} } });

function patch(element, description) {
  const { className, properties: old } = element.described;
  if (description.className !== className) element.className = description.className;
  const { properties } = description;
  for (const name in old) if (properties[name] === undefined) element.removeAttribute(name);
  for (const name in properties) {
    const value = properties[name];
    if (value === old[name] || value === undefined || name === "onclick") continue;
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  element.described = description;
  fill(element, description.children);
  if (properties.draw) undrawn.push(element);
}

// Every drawing makes new click handlers by the hundred, so they stay in the descriptions.
addEventListener("click", (event) => {
  const path = event.composedPath().map((element) => element.described?.properties.onclick);
  path.find(Boolean)?.(event);
});

/** Make an element's children match these descriptions and strings. */
export function fill(element, ...children) {
  let node = element.firstChild;
  for (const child of flatten(children)) {
    const isText = typeof child === "string";
    if (!node || (isText ? node.described : node.described?.tag !== child.tag)) {
      const fresh = isText ? new Text() : create(child);
      if (node) node.replaceWith(fresh);
      else element.append(fresh);
      node = fresh;
    }
    if (!isText) patch(node, child);
    else if (node.data !== child) node.data = child;
    node = node.nextSibling;
  }
  while (node) {
    const spare = node;
    node = node.nextSibling;
    spare.remove();
  }
  return element;
}

/** Fill a panel, which shows only if there is something in it. */
export function panel(id, ...children) {
  const element = fill(document.getElementById(id), children);
  element.toggleAttribute("hidden", !element.firstChild);
  return element;
}

export const title = (text, ...rest) => el("div.title", null, el("h2", null, text), rest);
export const aside = (...parts) => el("span.aside", null, parts);
export const note = (...parts) => el("p.note", null, parts);
export const code = (text) => el("code", null, text);
export const prose = (text) => text.split("`").map((piece, i) => (i % 2 ? code(piece) : piece));
export const link = (text, onclick, properties) =>
  el("span.link", { onclick, role: "button", tabIndex: 0, ...properties }, text);
export const toggle = (text, pressed, onclick, properties) =>
  el("button", { onclick, "aria-pressed": pressed, ...properties }, text);

/** @param {Record<string, string | false>} entries what each swatch, named by its class, means */
export const legend = (entries) =>
  el(
    "div.legend",
    null,
    Object.entries(entries).map(
      ([name, text]) => text && el("span", null, el(`i.swatch.${name}`), text),
    ),
  );

/** Names and values in two columns of text, which lay out faster than a table. */
export function columns(rows) {
  const lengths = rows.map(({ name }) => name.length);
  const width = Math.max(0, ...lengths.filter((length) => length <= MAX_NAME)) + 1;
  return el(
    "div.columns.mono",
    { style: `padding-left: ${width}ch; text-indent: -${width}ch` },
    rows.map(({ name, label = name, value }) =>
      el("div", null, label, name.length < width ? " ".repeat(width - name.length) : "\n", value),
    ),
  );
}

/** Put a separator between items. */
export const joined = (items, separator) => items.map((item, i) => [i > 0 && separator, item]);

const themes = new Map();

/** The stylesheet's colours, for canvases. */
export function colours() {
  const root = document.documentElement;
  const { theme } = root.dataset;
  if (!themes.has(theme)) {
    const names = [
      "paper",
      "ink",
      "muted",
      "rule",
      "inactive",
      "cell",
      "hatch",
      "accent",
      "fault",
      "waste",
    ];
    const style = getComputedStyle(root);
    themes.set(
      theme,
      Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()])),
    );
  }
  return themes.get(theme);
}

/**
 * Clear a canvas that has room for so many CSS pixels, and return a context that draws in them.
 * Resizing one costs more than painting it, so it only ever grows, and its parent crops it.
 */
export function surface(canvas, width, height) {
  const scale = window.devicePixelRatio;
  for (const [side, length] of Object.entries({ width, height })) {
    if (!canvas.style[side] || canvas[side] < length * scale) {
      canvas[side] = Math.ceil(length * scale);
    }
    canvas.style[side] = `${canvas[side] / scale}px`;
  }
  const context = canvas.getContext("2d");
  context.setTransform(scale, 0, 0, scale, 0, 0);
  context.clearRect(0, 0, width + 1, height + 1);
  return context;
}

export const warpColour = (run, warp) => run.palette.warps[warp % run.palette.warps.length];
