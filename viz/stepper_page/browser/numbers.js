// From the bits of a value to what it means. Bits travel as a BigInt, whatever the type.

const scratch = new DataView(new ArrayBuffer(8));
const sizes = { bool: 1 };

/** @param {string} type a numpy name, such as "uint8" @returns {number} its bytes */
export const sizeOf = (type) => (sizes[type] ??= Number(type.match(/\d+/)[0]) / 8);

function half(bits) {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1024 + fraction : fraction) * 2 ** (Math.max(exponent, 1) - 25);
}

/** @returns {number | bigint | boolean | number[]} a complex number is its two parts */
export function decode(bits, type) {
  const width = 8 * sizeOf(type);
  bits = BigInt.asUintN(width, bits);
  if (type === "bool") return bits !== 0n;
  if (type.startsWith("uint")) return bits;
  if (type.startsWith("int")) return BigInt.asIntN(width, bits);
  if (type.startsWith("complex")) {
    return [bits, bits >> BigInt(width / 2)].map((part) => decode(part, `float${width / 2}`));
  }
  if (width === 16) return half(Number(bits));
  scratch.setBigUint64(0, bits, true);
  return width === 32 ? scratch.getFloat32(0, true) : scratch.getFloat64(0, true);
}

function floatText(x, size, digits) {
  if (!Number.isFinite(x)) return String(x).replace("Infinity", "inf").toLowerCase();
  if (Object.is(x, -0)) return "-0";
  if (Number.isSafeInteger(x) && Math.abs(x) < 1e6) return String(x);
  const most = Math.min(digits, { 2: 5, 4: 9, 8: 17 }[size]);
  for (let precision = 1; ; precision++) {
    const rounded = Number(x.toPrecision(precision));
    if (precision === most || (size === 4 ? Math.fround(rounded) : rounded) === x) {
      return x && Math.abs(Math.log10(Math.abs(x)) - 1.5) > 5.5
        ? rounded.toExponential()
        : String(rounded);
    }
  }
}

export const NOT_KEPT = "?";
export const UNSET = "·";

/**
 * Write a value as Python would, with the fewest digits that identify it.
 * @param {bigint | null | undefined} bits null if thinned out of the page, undefined if never set
 */
export function format(bits, type, digits = 17) {
  if (bits === null) return NOT_KEPT;
  if (bits === undefined) return UNSET;
  const value = decode(bits, type);
  const size = sizeOf(type);
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "bigint") return String(value);
  if (!Array.isArray(value)) return floatText(value, size, digits);
  const [real, imaginary] = value.map((part) => floatText(part, size / 2, digits));
  return `${real}${imaginary.startsWith("-") ? "" : "+"}${imaginary}j`;
}

export const withCommas = new Intl.NumberFormat("en").format;

/** "1 sector", "4 sectors" */
export const count = (n, noun) => `${withCommas(n)} ${noun}${n === 1 ? "" : "s"}`;

export const range = (n) => [...Array(n).keys()];

/** How many of a sorted list's first items pass a test that they all fail after some point. */
export function bisect(items, before) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (before(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A function of one argument that works out each answer once. */
export function remembered(work) {
  const answers = new Map();
  return (key) => answers.get(key) ?? answers.set(key, work(key)).get(key);
}

/** Add an item to the list that a map keeps under a key. */
export function append(map, key, item) {
  const list = map.get(key);
  if (!list) map.set(key, [item]);
  else if (list.at(-1) !== item) list.push(item);
}
