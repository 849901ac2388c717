// One layer of the view (the input, a result or its heatmap) with its labels and marks, on any canvas.
import { drawHeat, drawLabels, drawPicture, drawSignal, outline } from "./drawing.js";
import { clamp, difference, digits, signed, worse, zyx } from "./numbers.js";

export const INPUT = ""; // its name among the panels
const RINGED_BELOW = 8; // screen pixels for each pixel

const valueLabels = (values) => [6, 5, 4, 3].map((count) => values.map((value) => digits(value, count)));

function errorLabels(error) {
  const shortest = Math.abs(error) < 0.01 ? error.toExponential(0) : digits(error, 2);
  return [[signed(error)], [error > 0 ? `+${shortest}` : shortest], [shortest]];
}

// `span` is the part of the canvas's width that the layer may use.
export function paintLayer(context, viewer, frame, name, isHeat, span = [0, frame.area[1]]) {
  const win = name === INPUT ? viewer.input : viewer.win;
  const data = win?.panels[name];
  if (!data?.[isHeat ? "heat" : "picture"]) return;
  const view = { ...frame, win, span, palette: viewer.palette };
  const { toX, toY, size, isSignal } = frame;
  const count = win.height * win.width; // a window that has values is not pooled
  const channels = (values, i) => Array.from({ length: values.length / count }, (_, c) => values[c * count + i]);
  context.save();
  context.beginPath();
  const [left, right] = [toX(0), toX(size[1])].map((x) => clamp(x, ...span));
  context.rect(left, toY(0), right - left, toY(size[0]) - toY(0));
  context.clip();
  if (isHeat) {
    drawHeat(context, view, data.heat);
    const base = win.panels[viewer.selection.against].values;
    const errorAt = (i) => channels(data.values, i).map((value, c) => difference(value, base[c * count + i]));
    if (data.values) drawLabels(context, view, (i) => errorLabels(errorAt(i).reduce((a, b) => (worse(b, a) ? b : a))));
    markBorderAndWorst(context, viewer, frame, viewer.scene.panels.find((panel) => panel.name === name));
  } else {
    (isSignal ? drawSignal : drawPicture)(context, view, data.picture);
    if (data.values) drawLabels(context, view, (i) => valueLabels(channels(data.values, i)));
  }
  const pinned = name === INPUT ? viewer.pinnedInput : viewer.pinned;
  if (pinned) markSquare(context, frame, pinned, 1);
  if (name === INPUT && viewer.pinned && viewer.scene.grid) markSources(context, viewer, frame);
  context.restore();
}

// Its side is a share of a pixel's, but it is never too small to see.
function markSquare(context, { toX, toY }, [y, x], share, ink, isRound) {
  const [width, height] = [toX(1) - toX(0), toY(1) - toY(0)].map((side) => Math.max(4, share * side));
  outline(context, () => context.roundRect(toX(x + 0.5) - width / 2, toY(y + 0.5) - height / 2, width, height, isRound ? width : 0), ink, ink && 2);
}

// The inspected pixel's source coordinate, and any measured taps beside the definition's. Their areas are their weights.
function markSources(context, { pinned, scene, inspected }, frame) {
  const grid = [[0, 0], ...scene.grid].slice(-2);
  markSquare(context, frame, pinned.map((i, k) => grid[k][0] + i * grid[k][1]), 0);
  for (const [y, x, measured, defined] of inspected?.measured?.taps ?? []) {
    if (defined) markSquare(context, frame, [y, x], Math.sqrt(Math.min(1, Math.abs(defined))), "#0072b2");
    if (measured) markSquare(context, frame, [y, x], Math.sqrt(Math.min(1, Math.abs(measured))), "#d55e00", true);
  }
}

function markBorderAndWorst(context, { scene, selection }, { toX, toY, area }, { worst, count }) {
  const { batch, channel, depth } = selection;
  if (selection.interior) {
    const [[z0, z1], [y0, y1], [x0, x1]] = [[0, 1], [0, 1], ...scene.interior].slice(-3);
    context.beginPath();
    context.rect(0, 0, area[1], area[0]);
    if (z0 <= depth && depth < z1) context.rect(toX(x0), toY(y0), toX(x1) - toX(x0), toY(y1) - toY(y0));
    context.fillStyle = "#555";
    context.fill("evenodd");
  }
  if (!worst || toX(1) - toX(0) > RINGED_BELOW) return;
  const [z, y, x] = zyx(worst);
  if (worst[0] === batch && z === depth && (channel < 0 || channel === worst[1])) {
    outline(context, () => context.arc(toX(x + 0.5), toY(y + 0.5), 7, 0, 2 * Math.PI), count ? "#000" : "#999");
  }
}
