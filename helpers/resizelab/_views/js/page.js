import { Viewer } from "./viewer.js";
import { typedWindow } from "./window.js";
async function inflate(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// The inverse of page.py's packing: bytes back in order, then the reference's bits XORed out.
async function unpackArrays(packed) {
  const arrays = Object.create(null);
  for (const { name, size, data } of packed) {
    const Type = size === 8 ? Float64Array : Float32Array;
    const shuffled = await inflate(data);
    const count = shuffled.length / size;
    const bytes = new Uint8Array(name === "reference" ? shuffled.length : Type.from(arrays.reference).buffer);
    for (let b = 0; b < size; b++) for (let i = 0; i < count; i++) bytes[i * size + b] ^= shuffled[b * count + i];
    arrays[name] = new Type(bytes.buffer);
  }
  return arrays;
}

// The arrays in a page. `held` is the part of the output that they cover; outside it there is a pooled overview.
async function mountPage(element, page) {
  const sides = {};
  for (const [of, side] of Object.entries(page.sides)) {
    const bytes = new Map();
    for (const panel of Object.values(side.overview?.panels ?? {})) {
      for (const text of Object.values(panel)) bytes.set(text, (await inflate(text)).buffer);
    }
    const overview = typedWindow(side.overview, side.scenes[0].scene.shape.length === 3, (text) => bytes.get(text));
    for (const { scene } of side.scenes) for (const panel of scene.panels) panel.sources = side.sources[panel.name];
    sides[of] = { ...side, overview, arrays: await unpackArrays(side.arrays) };
  }
  let selection = page.selection;
  const current = () => {
    const side = sides[selection.of];
    const matches = (entry) => entry.against === selection.against && entry.interior === selection.interior;
    const { scene, against, interior } = side.scenes.find(matches) ?? side.scenes[0];
    selection = { ...selection, against, interior, ...side.plane };
    const [n, c, z, y, x] = side.held;
    const channels = selection.channel < 0 ? Array.from({ length: scene.shape[1] }, (_, k) => k) : [selection.channel];
    const length = ([start, stop]) => stop - start;
    const offsets = channels.map((k) => {
      const plane = ((selection.batch - n[0]) * length(c) + k - c[0]) * length(z) + selection.depth - z[0];
      return (plane * length(y) - y[0]) * length(x) - x[0];
    });
    const holds = (top, bottom, left, right) => top >= y[0] && bottom <= y[1] && left >= x[0] && right <= x[1];
    return { ...side, scene, offsets, holds, stride: length(x) };
  };
  const exactWindow = ({ scene, arrays, offsets, stride }, [top, bottom, left, right]) => {
    const [height, width, line] = [bottom - top, right - left, scene.shape.length === 3];
    const [count, base, [black, white]] = [height * width, arrays[selection.against], scene.range];
    const [[z0, z1], [y0, y1], [x0, x1]] = [[0, 1], [0, 1], ...(scene.interior ?? [[0, 1]])].slice(-3);
    const kept = (y, x) => !scene.interior || (y >= y0 && y < y1 && x >= x0 && x < x1 && selection.depth >= z0 && selection.depth < z1);
    const panels = Object.entries(arrays).map(([name, array]) => {
      const picture = line ? new Float32Array(2 * count) : new Uint8Array(Math.min(3, offsets.length) * count);
      const error = new Float32Array(count);
      const values = Math.max(height, width) <= EXACT ? new Float64Array(offsets.length * count) : null;
      for (let i = 0; i < count; i++) {
        const [y, x] = [top + Math.floor(i / width), left + (i % width)];
        let [worst, finite] = [0, true];
        offsets.forEach((offset, c) => {
          const value = array[offset + y * stride + x];
          const [delta, share] = [difference(value, base[offset + y * stride + x]), (value - black) / (white - black)];
          if (kept(y, x) && worse(delta, worst)) worst = delta;
          if (values) values[c * count + i] = value;
          if (line) picture[i] = picture[count + i] = share;
          else if (c < 3) picture[c * count + i] = clamp(254 * share + 0.5, 0, 254);
          finite &&= c > 2 || Number.isFinite(value);
        });
        if (!finite && !line) picture[i] = NOT_FINITE;
        error[i] = Math.sign(worst) * Math.max(Math.abs(worst) / scene.scale.max, 1e-37);
      }
      return [name, { picture, error, values }];
    });
    return { top, left, height, width, cell: [1, 1], channels: offsets.length, panels: Object.fromEntries(panels) };
  };
  const source = {
    select(changes) {
      selection = { ...selection, ...changes };
      const side = current();
      const { shape } = side.scene;
      if (shape.length === 5) selection.depth = Math.min(selection.depth, shape[2] - 1);
      const box = selection.box ?? [0, shape.length > 3 ? shape.at(-2) : 1, 0, shape.at(-1)];
      Object.assign(source, { fixed: side.fixed, note: side.note });
      const exact = side.arrays.reference && side.holds(...box);
      viewer.show(side.scene, selection, exact ? exactWindow(current(), box) : side.overview);
    },
    values(y, x) {
      const { arrays, offsets, holds, stride } = current();
      const at = ([name, array]) => [name, offsets.map((offset) => array[offset + y * stride + x])];
      return holds(y, y + 1, x, x + 1) ? Object.fromEntries(Object.entries(arrays).map(at)) : null;
    },
    inspect(y, x) {
      const values = this.values(y, x);
      if (!values) return null;
      const head = values.reference.map((_, c) => `channel ${Math.max(0, selection.channel) + c}`);
      const rows = Object.entries(values).map(([name, numbers]) => [name, ...numbers.map(String)]);
      return { title: `Pixel y ${y}, x ${x}`, lines: [], tables: [[["runner", ...head], ...rows]] };
    },
  };
  const viewer = new Viewer(element, source);
  source.select({});
}

