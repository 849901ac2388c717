// Pictures, heatmaps and signals on a canvas. Each takes a `view`: a camera's frame, with a window and the palette.
import { make } from "./dom.js";
import { clamp } from "./numbers.js";

// As in heat.py and pixels.py.
export const GREYS = 32;
export const STRONGEST = 127;
export const NAN_CODE = -128;
export const NOT_FINITE = 255;
const SPARSE = 0.03; // the share of coloured cells below which each is drawn larger
const SIGNAL_COLOUR = "#2b83d6"; // it shows in the light theme and in the dark
export const ROOM_FOR_LABELS = 40; // screen pixels
const LEAST_TEXT = 12;
const BETWEEN_LABELS = 8;

const colourOf = (palette, code) => palette.subarray(4 * (code & 255), 4 * (code & 255) + 4);
export const cssColour = (palette, code) => `rgb(${colourOf(palette, code)})`;
const cellsOf = (win) => [Math.ceil(win.height / win.cell[0]), Math.ceil(win.width / win.cell[1])];

export function blankCanvas(canvas, [height, width]) {
  const wanted = [height, width].map((n) => Math.round(n * devicePixelRatio));
  if (canvas.height !== wanted[0] || canvas.width !== wanted[1]) [canvas.height, canvas.width] = wanted;
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.setTransform(canvas.width / width, 0, 0, canvas.height / height, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

const scratch = make("canvas");

function stamp(context, pixels, smooth, ...rectangle) {
  Object.assign(scratch, { width: pixels.width, height: pixels.height });
  scratch.getContext("2d", { willReadFrequently: true }).putImageData(pixels, 0, 0);
  context.imageSmoothingEnabled = smooth;
  context.drawImage(scratch, ...rectangle);
}

export function drawPicture(context, { palette, win, toX, toY }, levels) {
  const [rows, columns] = cellsOf(win);
  const count = rows * columns;
  const stride = levels.length > count ? count : 0; // from one channel to the next
  const hasAlpha = levels.length === 4 * count;
  const pixels = new ImageData(columns, rows);
  for (let i = 0, out = pixels.data; i < count; i++) {
    out[4 * i] = levels[i];
    out[4 * i + 1] = levels[i + stride];
    out[4 * i + 2] = levels[i + 2 * stride];
    out[4 * i + 3] = hasAlpha ? (levels[i + 3 * stride] * 255) / 254 : 255;
    if (levels[i] === NOT_FINITE) out.set(colourOf(palette, NAN_CODE), 4 * i);
  }
  context.canvas.classList.toggle("rl-alpha", hasAlpha);
  const [x, y] = [toX(win.left), toY(win.top)];
  const [width, height] = [toX(win.left + columns * win.cell[1]) - x, toY(win.top + rows * win.cell[0]) - y];
  const isPooledFinely = win.cell[1] > 1 && width < 2 * columns;
  const isShrunk = width < columns || height < rows;
  stamp(context, pixels, isPooledFinely || isShrunk, x, y, width, height);
}

// For each cell along an axis, the start and the stop of the screen pixels that it covers: at least one.
function cellSpans(to, origin, length, cell) {
  return Array.from({ length: Math.ceil(length / cell) }, (_, i) => {
    const [first, last] = [i, i + 1].map((edge) => to(origin + Math.min(length, edge * cell)));
    const middle = Math.floor((first + last) / 2);
    return last - first < 1 ? { start: middle, stop: middle + 1 } : { start: Math.round(first), stop: Math.round(last) };
  });
}

// Each screen pixel takes the worst cell under it, so that one bad pixel survives any zoom.
export function drawHeat(context, { palette, win, area: [height, width], toX, toY }, codes) {
  const ys = cellSpans(toY, win.top, win.height, win.cell[0]);
  const xs = cellSpans(toX, win.left, win.width, win.cell[1]);
  let coloured = 0;
  for (let i = 0; i < codes.length; i++) if (Math.abs(codes[i]) > GREYS) coloured++;
  const isSparse = toX(1) - toX(0) < 3 && coloured < SPARSE * codes.length;
  const shown = new Int8Array(height * width);
  for (let i = 0; i < codes.length; i++) {
    const size = Math.abs(codes[i]);
    if (!size) continue;
    const y = ys[Math.floor(i / xs.length)];
    const x = xs[i % xs.length];
    const margin = isSparse && size > GREYS ? 1 : 0;
    for (let p = Math.max(0, y.start - margin); p < Math.min(height, y.stop + margin); p++) {
      for (let q = Math.max(0, x.start - margin); q < Math.min(width, x.stop + margin); q++) {
        if (size > Math.abs(shown[p * width + q])) shown[p * width + q] = codes[i];
      }
    }
  }
  const colours = new Uint32Array(palette.buffer);
  const rgba = new Uint32Array(shown.length);
  for (let i = 0; i < shown.length; i++) rgba[i] = colours[shown[i] & 255];
  stamp(context, new ImageData(new Uint8ClampedArray(rgba.buffer), width), false, 0, 0, width, height);
}

// The line has a gap, and a yellow bar, at each value that is not finite.
export function drawSignal(context, { palette, win, area: [height], toX }, ends) {
  const [, columns] = cellsOf(win);
  const line = new Path2D();
  const toY = (share) => height * (0.88 - 0.76 * share);
  const isFinite = (i) => Number.isFinite(ends[i] + ends[columns + i]);
  for (let i = 0; i < columns; i++) {
    const x = toX(win.left + (i + 0.5) * win.cell[1]);
    line[isFinite(i - 1) ? "lineTo" : "moveTo"](x, toY(ends[i]));
    line.lineTo(x, toY(ends[columns + i]));
    context.fillStyle = isFinite(i) ? SIGNAL_COLOUR : cssColour(palette, NAN_CODE);
    if (!isFinite(i)) context.fillRect(x - 1, 0, 2, height);
    else if (toX(1) - toX(0) > 5) context.fillRect(x - 2, toY(ends[i]) - 2, 4, 4);
  }
  Object.assign(context, { strokeStyle: SIGNAL_COLOUR, lineWidth: 1.5 }).stroke(line);
}

// Black or white, whichever shows on what has been drawn at a place. Null where the page shows through.
function inkAt(context, x, y) {
  const { a: scale } = context.getTransform();
  const [red, green, blue, alpha] = context.getImageData(x * scale, y * scale, 1, 1).data;
  if (alpha < 255) return null;
  return 0.3 * red + 0.6 * green + 0.1 * blue < 120 ? "#fff" : "#000";
}

// A label goes in the part of its pixel that is in sight, if there is room, so that no edge or wipe cuts a number.
// `labelsAt` gives a pixel's lines in several forms, from the most digits to the fewest. The first that fits is drawn.
export function drawLabels(context, { win, toX, toY, isSignal, span, area }, labelsAt) {
  if (toX(1) - toX(0) < ROOM_FOR_LABELS) return;
  Object.assign(context, { textAlign: "center", textBaseline: "middle", strokeStyle: "#fff", lineWidth: 3, lineJoin: "round" });
  for (let i = 0; i < win.height * win.width; i++) {
    const [left, right] = [0, 1].map((edge) => clamp(toX(win.left + (i % win.width) + edge), ...span));
    const [top, bottom] = [0, 1].map((edge) => clamp(toY(win.top + Math.floor(i / win.width) + edge), 0, area[0]));
    if (right - left < ROOM_FOR_LABELS) continue;
    const size = clamp(Math.floor((right - left) / 7), LEAST_TEXT, 16);
    context.font = `${size}px sans-serif`;
    const lines = labelsAt(i).find((texts) => texts.every((text) => context.measureText(text).width <= right - left - BETWEEN_LABELS));
    if (!lines || lines.length * size + BETWEEN_LABELS / 2 > bottom - top) continue;
    const [x, y] = [(left + right) / 2, isSignal ? size : (top + bottom) / 2];
    const ink = isSignal ? null : inkAt(context, x, y);
    context.fillStyle = ink ?? "#000";
    for (const draw of ink ? ["fillText"] : ["strokeText", "fillText"]) {
      lines.forEach((text, k) => context[draw](text, x, y + size * (k - (lines.length - 1) / 2), right - left));
    }
  }
}

export function outline(context, trace, ink = "#000", width = 1.2) {
  for (const [lineWidth, strokeStyle] of [[width + 2, "#fff"], [width, ink]]) {
    Object.assign(context, { lineWidth, strokeStyle }).beginPath();
    trace();
    context.stroke();
  }
}
