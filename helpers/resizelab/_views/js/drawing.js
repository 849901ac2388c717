// Pictures, heatmaps and signals on a canvas. Each takes a `view`: a camera's frame, with a window and the palette.
import { make } from "./dom.js";
import { clamp } from "./numbers.js";

export const [GREYS, STRONGEST, NAN_CODE, NOT_FINITE] = [32, 127, -128, 255]; // as in heat.py and pixels.py
const SPARSE = 0.03; // the share of coloured pixels below which each is drawn larger
const SIGNAL_COLOUR = "#2b83d6"; // it shows in the light theme and in the dark
const ROOM_FOR_LABELS = 37; // screen pixels

export const colourOf = (palette, code) => palette.subarray(3 * (code & 255), 3 * (code & 255) + 3);
export const cssColour = (palette, code) => `rgb(${colourOf(palette, code).join(",")})`;
export const cellsOf = (win) => [Math.ceil(win.height / win.cell[0]), Math.ceil(win.width / win.cell[1])];

export function blankCanvas(canvas, [height, width]) {
  const wanted = [height, width].map((n) => Math.round(n * devicePixelRatio));
  if (canvas.height !== wanted[0] || canvas.width !== wanted[1]) [canvas.height, canvas.width] = wanted;
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.setTransform(canvas.width / width, 0, 0, canvas.height / height, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

let scratch = null;

function stamp(context, pixels, smooth, ...rectangle) {
  scratch = Object.assign(scratch ?? make("canvas"), { width: pixels.width, height: pixels.height });
  scratch.getContext("2d", { willReadFrequently: true }).putImageData(pixels, 0, 0);
  context.imageSmoothingEnabled = smooth;
  context.drawImage(scratch, ...rectangle);
}

function drawCheckerboard(context, [height, width], side = 8) {
  context.fillStyle = "#fff";
  context.fillRect(0, 0, width, height);
  context.fillStyle = "#ccc";
  for (let y = 0; y < height; y += side) {
    for (let x = y % (2 * side); x < width; x += 2 * side) context.fillRect(x, y, side, side);
  }
}

export function drawPicture(context, { palette, win, area, toX, toY }, levels) {
  const [rows, columns] = cellsOf(win);
  const count = rows * columns;
  const [stride, hasAlpha] = [levels.length > count ? count : 0, levels.length === 4 * count];
  const pixels = new ImageData(columns, rows);
  for (let i = 0, out = pixels.data; i < count; i++) {
    out[4 * i] = levels[i];
    out[4 * i + 1] = levels[i + stride];
    out[4 * i + 2] = levels[i + 2 * stride];
    out[4 * i + 3] = hasAlpha ? (levels[i + 3 * stride] * 255) / 254 : 255;
    if (levels[i] === NOT_FINITE) out.set(colourOf(palette, NAN_CODE), 4 * i);
  }
  if (hasAlpha) drawCheckerboard(context, area);
  const [x, y] = [toX(win.left), toY(win.top)];
  const [width, height] = [toX(win.left + columns * win.cell[1]) - x, toY(win.top + rows * win.cell[0]) - y];
  stamp(context, pixels, width < 2 * columns && win.cell[1] > 1 || width < columns || height < rows, x, y, width, height);
}

// For each screen pixel along an axis, the first and the last cell under it.
function cellSpans(to, origin, cell, count, length) {
  const [start, size] = [to(origin), to(origin + cell) - to(origin)];
  const cells = (offset) => Int32Array.from({ length }, (_, p) => Math.floor((p + offset - start) / size));
  return [cells(size < 1 ? 0 : 0.5).map((i) => Math.max(0, i)), cells(size < 1 ? 1 : 0.5).map((i) => Math.min(count - 1, i))];
}

function grown(codes, height, width) {
  const larger = codes.slice();
  codes.forEach((code, i) => {
    if (Math.abs(code) <= GREYS) return;
    const [y, x] = [Math.floor(i / width), i % width];
    for (let p = Math.max(0, y - 1); p <= Math.min(height - 1, y + 1); p++) {
      for (let q = Math.max(0, x - 1); q <= Math.min(width - 1, x + 1); q++) {
        if (Math.abs(code) > Math.abs(larger[p * width + q])) larger[p * width + q] = code;
      }
    }
  });
  return larger;
}

// Each screen pixel takes the worst cell under it, so that one bad pixel survives any zoom.
export function drawHeat(context, { palette, win, area, toX, toY }, codes) {
  const [[rows, columns], [height, width]] = [cellsOf(win), area];
  const [tops, bottoms] = cellSpans(toY, win.top, win.cell[0], rows, height);
  const [lefts, rights] = cellSpans(toX, win.left, win.cell[1], columns, width);
  let [shown, coloured] = [new Int8Array(height * width), 0];
  for (let p = 0; p < height; p++) {
    for (let q = 0; q < width; q++) {
      let worst = 0;
      for (let row = tops[p] * columns; row <= bottoms[p] * columns; row += columns) {
        for (let i = row + lefts[q]; i <= row + rights[q]; i++) if (Math.abs(codes[i]) > Math.abs(worst)) worst = codes[i];
      }
      shown[p * width + q] = worst;
      if (Math.abs(worst) > GREYS) coloured++;
    }
  }
  if (coloured && coloured < SPARSE * shown.length && toX(1) - toX(0) < 3) shown = grown(shown, height, width);
  const pixels = new ImageData(width, height);
  for (let i = 0, out = pixels.data; i < shown.length; i++) {
    const at = 3 * (shown[i] & 255);
    out[4 * i] = palette[at];
    out[4 * i + 1] = palette[at + 1];
    out[4 * i + 2] = palette[at + 2];
    out[4 * i + 3] = 255;
  }
  stamp(context, pixels, false, 0, 0, width, height);
}

export function drawSignal(context, { palette, win, area: [height], toX }, ends) {
  const [columns, dots] = [cellsOf(win)[1], []];
  const toY = (share) => height * (0.88 - 0.76 * share);
  context.beginPath();
  for (let i = 0, lifted = true; i < columns; i++) {
    const x = toX(win.left + (i + 0.5) * win.cell[1]);
    if (!Number.isFinite(ends[i] + ends[columns + i])) {
      context.fillStyle = cssColour(palette, NAN_CODE);
      context.fillRect(x - 1, 0, 2, height);
      lifted = true;
      continue;
    }
    context[lifted ? "moveTo" : "lineTo"](x, toY(ends[i]));
    context.lineTo(x, toY(ends[columns + i]));
    dots.push([x, toY(ends[i])]);
    lifted = false;
  }
  Object.assign(context, { strokeStyle: SIGNAL_COLOUR, fillStyle: SIGNAL_COLOUR, lineWidth: 1.5 }).stroke();
  if (toX(1) - toX(0) > 5) for (const [x, y] of dots) context.fillRect(x - 2, y - 2, 4, 4);
}

export function drawStems(context, { palette, win, area: [height, width], toX }, codes) {
  context.fillStyle = cssColour(palette, 0);
  context.fillRect(0, 0, width, height);
  const thickness = clamp((toX(win.cell[1]) - toX(0)) * 0.7, 1.5, 14);
  for (const i of Array.from(codes.keys()).sort((a, b) => Math.abs(codes[a]) - Math.abs(codes[b]))) {
    const x = toX(win.left + (i + 0.5) * win.cell[1]) - thickness / 2;
    context.fillStyle = cssColour(palette, Math.abs(codes[i]) <= GREYS ? GREYS : codes[i]);
    if (codes[i] === NAN_CODE) context.fillRect(x, 0, thickness, height);
    else context.fillRect(x, height / 2, thickness, (-codes[i] / STRONGEST) * height * 0.46);
  }
  context.fillStyle = "#888";
  context.fillRect(0, height / 2, width, 0.5);
}

// A label goes in the part of its pixel that is in sight, if there is room, so that no edge or wipe cuts a number.
export function drawLabels(context, { win, toX, toY, isSignal, area, span }, textsAt) {
  if (toX(1) - toX(0) < ROOM_FOR_LABELS) return;
  const { data, width, height } = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  for (let i = 0; i < win.height * win.width; i++) {
    const [left, right] = [0, 1].map((edge) => clamp(toX(win.left + (i % win.width) + edge), ...span));
    if (right - left < ROOM_FOR_LABELS) continue;
    const size = clamp(Math.floor((right - left) / 6), 10, 16);
    const [x, y] = [(left + right) / 2, isSignal ? size : toY(win.top + Math.floor(i / win.width) + 0.5)];
    const at = 4 * (clamp(Math.floor((y * height) / area[0]), 0, height - 1) * width + Math.floor((x * width) / area[1]));
    const [red, green, blue, alpha] = data.subarray(at, at + 4);
    const fillStyle = !alpha ? SIGNAL_COLOUR : 0.3 * red + 0.6 * green + 0.1 * blue > 128 ? "#000" : "#fff";
    Object.assign(context, { fillStyle, font: `${size}px sans-serif`, textAlign: "center", textBaseline: "middle" });
    textsAt(i).forEach((text, k, all) => context.fillText(text, x, y + size * (k - (all.length - 1) / 2), right - left - 3));
  }
}

export function outline(context, trace, ink = "#000") {
  for (const [lineWidth, strokeStyle] of [[3, "#fff"], [1.2, ink]]) {
    Object.assign(context, { lineWidth, strokeStyle }).beginPath();
    trace();
    context.stroke();
  }
}
