// The panels in a page, with the arrays that page.py stored as their source.
import { GREYS, NAN_CODE, NOT_FINITE, STRONGEST } from "./drawing.js";
import { clamp, difference, sizeOf, typedWindow } from "./numbers.js";
import { Viewer } from "./viewer.js";

const EXACT = 32; // as in pixels.py

async function inflate(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function mapValues(object, change) {
  return new Map(await Promise.all(Object.entries(object).map(async ([key, value]) => [key, await change(value)])));
}

// The inverse of the packing: bytes back in order, then the reference's bits XORed out.
async function unpackArrays(packed) {
  const arrays = new Map();
  for (const { name, size, data } of packed) {
    const [Type, shuffled] = [size === 8 ? Float64Array : Float32Array, await inflate(data)];
    const count = shuffled.length / size;
    const bytes = new Uint8Array(arrays.size ? Type.from(arrays.get("reference")).buffer : shuffled.length);
    for (let b = 0; b < size; b++) for (let i = 0; i < count; i++) bytes[i * size + b] ^= shuffled[b * count + i];
    arrays.set(name, new Type(bytes.buffer));
  }
  return arrays;
}

async function unpackSide(side) {
  const unpackWindow = async (win) => {
    const texts = Object.values(win?.panels ?? {}).flatMap(Object.values);
    const bytes = await mapValues(Object.fromEntries(texts.map((text) => [text, text])), inflate);
    return typedWindow(win, side.scenes[0].shape.length === 3, (text) => bytes.get(text).buffer);
  };
  const [overviews, inputs] = await Promise.all([side.overviews, side.inputs].map((part) => mapValues(part, unpackWindow)));
  const [first] = overviews.values();
  for (const overview of overviews.values()) overview.panels.forEach((panel, name) => (panel.picture = first.panels.get(name).picture));
  for (const scene of side.scenes) for (const panel of scene.panels) panel.sources = side.sources[panel.name];
  return { ...side, overviews, inputs, arrays: await unpackArrays(side.arrays), beyond: await mapValues(side.beyond, inflate) };
}

// As in heat.py.
function heatCode(error, isBeyond, panel, name, { top, bottom, max }) {
  const size = Math.abs(error);
  if (Number.isNaN(error)) return NAN_CODE;
  if (!size) return 0;
  if (name === "bound" && !isBeyond) return clamp(Math.ceil(GREYS * Math.sqrt(size / (panel.within || 1))), 1, GREYS);
  const share = name === "log" ? (Math.log10(size) - bottom) / (top - bottom) : size / (name === "bound" ? panel.beyond || 1 : max);
  return Math.sign(error) * (GREYS + 1 + Math.round((STRONGEST - GREYS - 1) * clamp(share, 0, 1)));
}

// Where the selected channels of a pixel lie in the arrays, which cover only the part of the output that is `held`.
function placesOf({ held }, scene, selection) {
  const [n, c, z, y, x] = held;
  const length = ([start, stop]) => stop - start;
  const channels = selection.channel < 0 ? Array.from({ length: scene.shape[1] }, (_, k) => k) : [selection.channel];
  const planes = channels.map((k) => ((selection.batch - n[0]) * length(c) + k - c[0]) * length(z) + selection.depth - z[0]);
  return (row, column) => planes.map((plane) => (plane * length(y) + row - y[0]) * length(x) + column - x[0]);
}

const holds = ({ held: [, , , y, x], arrays }, [top, bottom, left, right]) =>
  arrays.size > 0 && top >= y[0] && bottom <= y[1] && left >= x[0] && right <= x[1];

function exactWindow(side, scene, selection, [top, bottom, left, right]) {
  const [height, width, isSignal] = [bottom - top, right - left, scene.shape.length === 3];
  const [count, base, [black, white]] = [height * width, side.arrays.get(selection.against), scene.ranges[Number(selection.stretch)]];
  const [[z0, z1], [y0, y1], [x0, x1]] = [[0, 1], [0, 1], ...(scene.interior ?? [[0, 1]])].slice(-3);
  const isKept = (y, x) => !scene.interior || (y >= y0 && y < y1 && x >= x0 && x < x1 && selection.depth >= z0 && selection.depth < z1);
  const placesAt = placesOf(side, scene, selection);
  const starts = placesAt(top, left);
  const stride = placesAt(top + 1, left)[0] - starts[0];
  const drawn = (panel) => {
    const [array, mask] = [side.arrays.get(panel.name), side.beyond.get(panel.mask)];
    const picture = isSignal ? new Float32Array(2 * count) : new Uint8Array(starts.length * count);
    const heat = new Int8Array(count);
    const values = Math.max(height, width) <= EXACT ? new Float64Array(starts.length * count) : null;
    for (let i = 0; i < count; i++) {
      const [y, x] = [Math.floor(i / width), i % width];
      let isFinite = true;
      for (let c = 0; c < starts.length; c++) {
        const at = starts[c] + y * stride + x;
        const share = (array[at] - black) / (white - black);
        const code = heatCode(difference(array[at], base[at]), mask?.[at >> 3] & (1 << (at & 7)), panel, selection.scale, scene.scale);
        if (Math.abs(code) > Math.abs(heat[i]) && isKept(top + y, left + x)) heat[i] = code;
        if (values) values[c * count + i] = array[at];
        if (isSignal) picture[i] = picture[count + i] = share;
        else picture[c * count + i] = clamp(254 * share + 0.5, 0, 254);
        isFinite &&= Number.isFinite(array[at]);
      }
      for (let c = 0; c < starts.length && !isFinite && !isSignal; c++) picture[c * count + i] = NOT_FINITE;
    }
    return [panel.name, { picture, values, heat: panel.state === "base" ? null : heat }];
  };
  const panels = new Map(scene.panels.filter((panel) => side.arrays.has(panel.name)).map(drawn));
  return { top, left, height, width, cell: [1, 1], panels };
}

export async function mountResult(element, page) {
  const sides = await mapValues(page.sides, unpackSide);
  let [selection, side, scene] = [page.selection, null, null];
  const source = {
    select(changes) {
      selection = { ...selection, ...changes };
      side = sides.get(selection.of);
      scene = side.scenes.find((s) => s.against === selection.against && s.is_inner === selection.interior) ?? side.scenes[0];
      selection = { ...selection, against: scene.against, interior: scene.is_inner, ...side.fixed };
      if (scene.shape.length === 5) selection.depth = Math.min(selection.depth, scene.shape[2] - 1);
      const [height, width] = sizeOf(scene.shape);
      const box = selection.box ?? [0, height, 0, width];
      const win = holds(side, box) ? exactWindow(side, scene, selection, box) : side.overviews.get(selection.scale);
      Object.assign(source, { fixed: side.fixed, note: side.note });
      viewer.show(scene, selection, win, side.inputs.get([selection.batch, selection.channel, selection.depth].join()));
    },
    values(y, x) {
      if (!holds(side, [y, y + 1, x, x + 1])) return null;
      const places = placesOf(side, scene, selection)(y, x);
      return new Map([...side.arrays].map(([name, array]) => [name, places.map((at) => array[at])]));
    },
    inspect(y, x) {
      const values = source.values(y, x);
      if (!values) return null;
      const head = values.get("reference").map((_, c) => `channel ${Math.max(0, selection.channel) + c}`);
      const rows = [...values].map(([name, numbers]) => [name, ...numbers.map(String)]);
      return { title: `Pixel y ${y}, x ${x}`, lines: [], tables: [[["runner", ...head], ...rows]] };
    },
  };
  const viewer = new Viewer(element, source);
  source.select({});
}
