// The panels in a page, with the arrays that page.py stored as their source. `side` is a `Side` of page.py.
import { GREYS, NAN_CODE, NOT_FINITE, STRONGEST } from "../../../_views/js/drawing.js";
import { clamp, difference, fromBuffers, zyx } from "../../../_views/js/numbers.js";
import { Viewer } from "../../../_views/js/viewer.js";
import { menuRow } from "./menus.js";

const EXACT = 32; // as in pixels.py

function inflate(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

// As in heat.py. A test checks that the two agree.
function heatCode(error, isBeyond, panel, name, { top, bottom, max, grey }) {
  const size = Math.abs(error);
  if (!size) return Number.isNaN(error) ? NAN_CODE : 0;
  if (name === "bound" && !isBeyond) return clamp(Math.ceil(GREYS * Math.sqrt(size / grey)), 1, GREYS);
  const share = { bound: size / panel.beyond, linear: size / max, log: (Math.log10(size) - bottom) / (top - bottom) }[name];
  return Math.sign(error) * (GREYS + 1 + Math.round((STRONGEST - GREYS - 1) * clamp(share, 0, 1)));
}

const holds = ({ held, values }, box) => values && box[0] >= held[0] && box[1] <= held[1] && box[2] >= held[2] && box[3] <= held[3];

// A function from a pixel to the numbers of its selected channels' elements, among those that the page holds.
function elementsOf({ held: [top, bottom, left, right], is_whole, scene: { shape } }, { batch, channel, depth }) {
  const channels = channel < 0 ? [...Array(shape[1]).keys()] : [channel];
  const planes = channels.map((c, k) => (is_whole ? (batch * shape[1] + c) * zyx(shape, 1)[0] + depth : k));
  return (y, x) => planes.map((plane) => (plane * (bottom - top) + y - top) * (right - left) + x - left);
}

// What `View.window` gives, with one cell for each pixel.
function exactWindow(side, scene, beyond, selection, [top, bottom, left, right]) {
  const [height, width, isSignal] = [bottom - top, right - left, scene.shape.length === 3];
  const [count, runs, base] = [height * width, side.names.length, side.names.indexOf(selection.against)];
  const elementsAt = elementsOf(side, selection);
  const [starts, stride] = [elementsAt(top, left), side.held[3] - side.held[2]];
  const isInner = (...place) => scene.interior?.every(([start, stop], k, all) => place.at(k - all.length) >= start && place.at(k - all.length) < stop) ?? true;
  const tile = (name, run) => {
    const panel = scene.panels.find((other) => other.name === name);
    const [black, white] = panel.ranges[Number(selection.stretch)];
    const picture = isSignal ? new Float64Array(2 * count) : new Uint8Array(starts.length * count);
    const [heat, values] = [new Int8Array(count), Math.max(height, width) <= EXACT && new Float64Array(starts.length * count)];
    for (let i = 0; i < count; i++) {
      const [y, x] = [Math.floor(i / width), i % width];
      for (let c = 0; c < starts.length; c++) {
        const at = starts[c] + y * stride + x;
        const [value, isBeyond] = [side.values[at * runs + run], beyond[name]?.[at >> 3] & (1 << (at & 7))];
        const code = heatCode(difference(value, side.values[at * runs + base]), isBeyond, panel, selection.scale, scene.scale);
        if (Math.abs(code) > Math.abs(heat[i]) && (!selection.interior || isInner(selection.depth, top + y, left + x))) heat[i] = code;
        if (values) values[c * count + i] = value;
        if (isSignal) picture[i] = picture[count + i] = (value - black) / (white - black);
        else if (Number.isFinite(value)) picture[c * count + i] = clamp((254 * (value - black)) / (white - black) + 0.5, 0, 254);
        else picture[i] = NOT_FINITE;
      }
    }
    return [name, { picture, values, heat: run !== base && heat }];
  };
  return { top, left, height, width, cell: [1, 1], panels: Object.fromEntries(side.names.map(tile)) };
}

// The inverse of `_overview` in page.py.
function overview({ overviews }, { scale, against }) {
  const { panels } = overviews[scale];
  for (const tile of Object.values(panels)) tile.picture ??= tile.change.map((change, i) => change + panels[against].picture[i]);
  return overviews[scale];
}

export async function mount(element, page) {
  const saved = fromBuffers(page.text, await Promise.all(page.buffers.map(inflate)));
  const pile = await Promise.all(page.menus?.buffers.map(inflate) ?? []);
  let [sides, side, selection] = [saved, null, saved[page.of].selection];
  const source = {
    select(changes) {
      const wanted = { ...selection, ...changes };
      side = sides[wanted.of];
      const variant = side.variants.find((v) => v.against === wanted.against && v.interior === wanted.interior) ?? side.variants[0];
      const scene = (variant.whole ??= { ...side.scene, ...JSON.parse(new TextDecoder().decode(variant.scene)) });
      const [depth, height, width] = zyx(scene.shape, 1);
      selection = { ...wanted, against: variant.against, interior: variant.interior, depth: Math.min(wanted.depth, depth - 1) };
      for (const key of scene.fixed ?? []) selection[key] = side.selection[key];
      const box = selection.box ?? [0, height, 0, width];
      const win = holds(side, box) ? exactWindow(side, scene, variant.beyond, selection, box) : overview(side, selection);
      viewer.show(scene, selection, win, side.inputs[[selection.batch, selection.channel, selection.depth]]);
    },
    values(y, x) {
      if (!holds(side, [y, y + 1, x, x + 1])) return null;
      const elements = elementsOf(side, selection)(y, x);
      return Object.fromEntries(side.names.map((name, run) => [name, elements.map((at) => side.values[at * side.names.length + run])]));
    },
    input(y, x) {
      const { height, width, panels } = viewer.input;
      return panels[""]?.values && { input: [...panels[""].values.filter((_, i) => i % (height * width) === y * width + x)] };
    },
  };
  const viewer = new Viewer(element, source);
  source.select({});
  if (!page.menus) return;
  const choose = (k) => {
    const other = page.menus.views[k - 1];
    viewer.parts.message.textContent = page.menus.choices[k].message;
    if (!other && sides === saved) return;
    sides = other ? fromBuffers(new TextDecoder().decode(pile[other.text]), other.buffers.map((n) => pile[n])) : saved;
    const { of, scale } = selection;
    selection = { ...(sides[of] ?? sides.output).selection, scale, box: null };
    source.select({});
    viewer.select({}); // at the present zoom
  };
  viewer.parts.limits.className = "rl-note"; // it comes and goes with the choice, and must not move the panels
  viewer.parts.panels.after(viewer.parts.limits);
  viewer.root.prepend(menuRow(page.menus.choices, choose));
}
