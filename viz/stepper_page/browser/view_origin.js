// Two panels on where values come from: the chosen value's history, and the next shared read's.

import { aside, code, el, joined, link, note, panel, title } from "stepper/dom.js";
import { format, sizeOf } from "stepper/numbers.js";
import { follow } from "stepper/origin.js";
import { VERBS, threadName } from "stepper/sentence.js";

const MAX_HOPS = 12;
const NO_ROOM = "This page had no room for the addresses that would say.";
const PAST = { reads: "read", writes: "wrote", updates: "updated" };

/** A link to where a thread does something: the call into the library, unless that is too early. */
function moment(run, time, thread, update, earliest = 0) {
  const own = run.stepAt(time);
  const step = run.outsideLibrary(own) < earliest ? own : run.outsideLibrary(own);
  const { file, line, text } = run.place(step);
  return link(`step ${step}`, () => update({ step, thread }), {
    title: `${file.name}:${line}  ${text}`,
  });
}

const who = (run, thread) => el("b", { title: threadName(run, thread) }, `Thread ${thread}`);

function describe(run, hop, update) {
  const { memory } = run;
  const { kind, thread, time, access, element, type, byte = 0 } = hop;
  const when = time !== undefined && [" at ", moment(run, time, thread, update)];
  const value = (operand, at) =>
    format(run.read(operand, at, thread), run.operands[operand].type, 5);
  if (kind === "access") {
    const { window } = access;
    const position = memory.position(access, thread);
    const axis = window.strides.findLastIndex((stride) => stride === sizeOf(window.type));
    if (axis >= 0) {
      position[axis] += Math.floor((element * access.itemsize + byte) / sizeOf(window.type));
    }
    const place = code(`${window.name}[${position.join(", ")}]`);
    const word = run.vectors.bits(access.values[element], thread);
    const shown = code(
      type
        ? format(word && word >> BigInt(8 * byte), type, 4)
        : memory.valueText(access, thread, [access.values[element]]),
    );
    const space =
      { local: "its ", shared: window.name === "shared" ? "" : "shared " }[window.space] ??
      `${window.space} `;
    return [
      who(run, thread),
      ` ${PAST[VERBS[access.kind]]} `,
      shown,
      access.kind === "load" ? " from " : " to ",
      space,
      place,
      when,
    ];
  }
  if (kind === "shuffle") {
    return [who(run, thread), ` took it from thread ${hop.from} by ${hop.by}`, when];
  }
  if (kind === "compute") {
    const inputs = hop.choices.map((source) => {
      const text = value(source.operand, time);
      return link(
        code(text),
        () =>
          update({
            origin: { ...source, name: `${text}, an input of ${hop.site.op ?? hop.site.kind}` },
          }),
        { title: "Follow this input" },
      );
    });
    const call = [
      code(`${hop.site.op ?? hop.site.kind}(`),
      joined(inputs, ", "),
      code(`) = ${value(hop.operand, time + 1)}`),
    ];
    return [who(run, thread), " computed ", call, when];
  }
  if (kind === "given") {
    const { name, given } = run.operands[hop.operand];
    if (given < 0) return "Nothing has set it in this thread.";
    return name
      ? ["It is ", code(name), ", given at launch."]
      : ["It is the constant ", code(value(hop.operand, 0)), "."];
  }
  if (kind === "unknown") return NO_ROOM;
  if (["shared", "local"].includes(hop.window.space)) {
    return el("span.bad", null, "Nothing had been written there.");
  }
  return "It was there before this block touched it.";
}

export function drawOrigin({ run, origin }, update) {
  if (!origin) return panel("origin");
  const statement = ({ time }) => (time === undefined ? -1 : run.outsideLibrary(run.stepAt(time)));
  // That a value passed through a fragment is news only if nothing else happened in that statement.
  const hops = follow(run, origin).filter(
    (hop, i, all) =>
      hop.access?.window.space !== "local" ||
      ![all[i - 1], all[i + 1]].some((other) => other && statement(other) === statement(hop)),
  );
  const shown = hops.slice(0, MAX_HOPS);
  return panel(
    "origin",
    title("Where it came from", aside(link("close", () => update({ origin: null })))),
    el("p", null, code(origin.name)),
    el(
      "ol",
      null,
      shown.map((hop) => el("li", null, describe(run, hop, update))),
    ),
    hops.length > shown.length && note("It goes further back: click an input to go on."),
    shown.at(-1)?.choices?.length > 0 && note("Click an input to follow it further."),
  );
}

export function drawNextRead({ run, step, thread }, update) {
  const { memory } = run;
  const load = memory.nextSharedLoad(run.time(step), thread);
  if (!memory.sharedLoads.length) return panel("reads");
  if (!load) {
    return panel("reads", title("Next shared read"), note(`Thread ${thread} makes no more.`));
  }
  const { window, time } = load;
  const offset = memory.offset(load, thread);
  const name = memory.element(load, thread);
  const writer = load.placed ? memory.writer(window, offset, time, thread) : null;
  if (writer === null) return panel("reads", title("Next shared read"), note(NO_ROOM));
  const { banks, bankBytes } = run.hardware;
  const written = writer && run.stepAt(writer.access.time);
  const ordered =
    writer &&
    (writer.thread === thread || run.barriers.some((at) => at > written && at < load.step));
  return panel(
    "reads",
    title("Next shared read"),
    el(
      "p",
      null,
      `Thread ${thread} reads `,
      code(name),
      ` (bank ${Math.floor(offset / bankBytes) % banks}) at `,
      moment(run, time, thread, update, step),
      ".",
    ),
    el(
      "p",
      { "data-writer": writer?.thread ?? -1 },
      writer
        ? [
            who(run, writer.thread),
            ` (${threadName(run, writer.thread)}) ${writer.access.time < run.time(step) ? "wrote" : "will write"} it at `,
            moment(run, writer.access.time, writer.thread, update),
            ordered ? ". " : " with no barrier in between. ",
            link("Follow it back", () =>
              update({ origin: { window, offset, time, thread, name } }),
            ),
          ]
        : el("span.bad", null, "Nobody will have written it by then."),
    ),
  );
}
