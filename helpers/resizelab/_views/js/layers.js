// One layer of the view (the input, a result or its heatmap) with its labels and marks, on any canvas.
import { cellsOf, drawHeat, drawLabels, drawPicture, drawSignal, drawStems, outline } from "./drawing.js";
import { difference, digits, signed, worse } from "./numbers.js";

export const INPUT = ""; // its name among the panels
const RINGED_BELOW = 8; // screen pixels for each pixel

export function paintLayer(context, viewer, frame, name, isHeat) {
  const win = name === INPUT ? viewer.input : viewer.win;
  const data = win?.panels.get(name);
  if (!data || (isHeat && !data.heat)) return;
  const view = { ...frame, win, palette: viewer.palette };
  const { toX, toY, size, isSignal } = frame;
  const count = cellsOf(win)[0] * cellsOf(win)[1];
  const channels = (values, i) => Array.from({ length: values.length / count }, (_, c) => values[c * count + i]);
  context.save();
  context.beginPath();
  context.rect(toX(0), toY(0), toX(size[1]) - toX(0), toY(size[0]) - toY(0));
  context.clip();
  if (isHeat) {
    (isSignal ? drawStems : drawHeat)(context, view, data.heat);
    const base = win.panels.get(viewer.selection.against).values;
    const errorAt = (i) => channels(data.values, i).map((value, c) => difference(value, base[c * count + i]));
    if (data.values) drawLabels(context, view, (i) => [signed(errorAt(i).reduce((a, b) => (worse(b, a) ? b : a)))]);
    markBorderAndWorst(context, viewer, frame, viewer.scene.panels.find((panel) => panel.name === name));
  } else {
    (isSignal ? drawSignal : drawPicture)(context, view, data.picture);
    if (data.values) drawLabels(context, view, (i) => channels(data.values, i).map((value) => digits(value, 6)));
  }
  if (viewer.pinned) markPinned(context, viewer, frame, name === INPUT);
  context.restore();
}

// In the input, it is the source coordinate that is marked.
function markPinned(context, { pinned, scene }, { toX, toY }, isInput) {
  const grid = [[0, 0], ...scene.input.grid].slice(-2);
  const [y, x] = pinned.map((i, k) => (isInput ? grid[k][0] + i * grid[k][1] : i) + 0.5);
  const [width, height] = [toX(1) - toX(0), toY(1) - toY(0)].map((side) => (isInput ? 4 : Math.max(4, side)));
  outline(context, () => context.rect(toX(x) - width / 2, toY(y) - height / 2, width, height));
}

function markBorderAndWorst(context, { scene, selection }, { toX, toY, area }, { worst, is_beyond }) {
  const { batch, channel, depth } = selection;
  if (scene.interior) {
    const [[z0, z1], [y0, y1], [x0, x1]] = [[0, 1], [0, 1], ...scene.interior].slice(-3);
    context.beginPath();
    context.rect(0, 0, area[1], area[0]);
    if (z0 <= depth && depth < z1) context.rect(toX(x0), toY(y0), toX(x1) - toX(x0), toY(y1) - toY(y0));
    context.fillStyle = "#555";
    context.fill("evenodd");
  }
  if (!worst || toX(1) - toX(0) > RINGED_BELOW) return;
  const [z, y, x] = [0, 0, ...worst.slice(2)].slice(-3);
  if (worst[0] === batch && z === depth && (channel < 0 || channel === worst[1])) {
    outline(context, () => context.arc(toX(x + 0.5), toY(y + 0.5), 7, 0, 2 * Math.PI), is_beyond ? "#000" : "#999");
  }
}
