import { make } from "./dom.js";
// From an error (over the scale's maximum) to its signed place on the colour bar, -1 to 1.
function placer({ top, bottom, max, faintest }, linear) {
  const offset = Math.log10(max) - bottom;
  return (error) => {
    if (!error) return error;
    const share = linear ? Math.abs(error) : (Math.log10(Math.abs(error)) + offset) / (top - bottom);
    return Math.sign(error) * (faintest + (1 - faintest) * clamp(share, 0, 1));
  };
}
const colourAt = (scene, place) => (place === place ? scene.palette[Math.round(128 + 128 * place)] : scene.nan_colour);

function stamp(context, pixels, smooth, ...rectangle) {
  const canvas = make("canvas", { width: pixels.width, height: pixels.height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(pixels, 0, 0);
  context.imageSmoothingEnabled = smooth;
  context.imageSmoothingQuality = "high";
  context.drawImage(canvas, ...rectangle);
}

function drawPicture(context, { scene, win, rows, columns, toX, toY }, levels) {
  const count = rows * columns;
  const pixels = new ImageData(columns, rows);
  const stride = levels.length > count ? count : 0;
  for (let i = 0, out = pixels.data; i < count; i++) {
    out[4 * i] = levels[i];
    out[4 * i + 1] = levels[i + stride];
    out[4 * i + 2] = levels[i + 2 * stride];
    out[4 * i + 3] = 255;
    if (levels[i] === NOT_FINITE) out.set(scene.nan_colour, 4 * i);
  }
  const [x, y] = [toX(win.left), toY(win.top)];
  const [width, height] = [toX(win.left + columns * win.cell[1]) - x, toY(win.top + rows * win.cell[0]) - y];
  stamp(context, pixels, width < columns || height < rows, x, y, width, height);
}

// Each screen pixel takes the largest error under it, so that one bad pixel survives any zoom.
function drawErrors(context, { scene, win, rows, columns, toX, toY, side, place }, errors) {
  const spans = (to, origin, cell, count) => {
    const [start, size] = [to(origin), to(origin + cell) - to(origin)];
    const cells = (offset) => Int32Array.from({ length: side }, (_, p) => Math.floor((p + offset - start) / size));
    return [cells(size < 1 ? 0 : 0.5).map((i) => Math.max(0, i)), cells(size < 1 ? 1 : 0.5).map((i) => Math.min(count - 1, i))];
  };
  const [tops, bottoms] = spans(toY, win.top, win.cell[0], rows);
  const [lefts, rights] = spans(toX, win.left, win.cell[1], columns);
  const pixels = new ImageData(side, side);
  const out = pixels.data;
  for (let p = 0; p < side; p++) {
    for (let q = 0; q < side; q++) {
      if (tops[p] > bottoms[p] || lefts[q] > rights[q]) continue;
      let worst = 0;
      for (let row = tops[p] * columns; row <= bottoms[p] * columns; row += columns) {
        for (let i = row + lefts[q]; i <= row + rights[q]; i++) if (worse(errors[i], worst)) worst = errors[i];
      }
      const colour = colourAt(scene, place(worst));
      const at = 4 * (p * side + q);
      out[at] = colour[0];
      out[at + 1] = colour[1];
      out[at + 2] = colour[2];
      out[at + 3] = 255;
    }
  }
  stamp(context, pixels, false, 0, 0, side, side);
}

function drawSignal(context, { scene, win, columns, toX, side, ink }, ends) {
  const toY = (share) => side * (0.88 - 0.76 * share);
  const dots = [];
  context.beginPath();
  for (let i = 0, lifted = true; i < columns; i++) {
    const x = toX(win.left + (i + 0.5) * win.cell[1]);
    if (!Number.isFinite(ends[i] + ends[columns + i])) {
      context.fillStyle = rgb(scene.nan_colour);
      context.fillRect(x - 1, 0, 2, side);
      lifted = true;
      continue;
    }
    context[lifted ? "moveTo" : "lineTo"](x, toY(ends[i]));
    context.lineTo(x, toY(ends[columns + i]));
    dots.push([x, toY(ends[i])]);
    lifted = false;
  }
  context.strokeStyle = context.fillStyle = ink;
  context.stroke();
  if (toX(1) - toX(0) > 5) for (const [x, y] of dots) context.fillRect(x - 1.5, y - 1.5, 3, 3);
}

function drawStems(context, { scene, win, columns, toX, side, place }, errors) {
  context.fillStyle = rgb(colourAt(scene, 0));
  context.fillRect(0, 0, side, side);
  const width = clamp((toX(win.cell[1]) - toX(0)) * 0.7, 1.5, 14);
  const order = Array.from(errors.keys()).sort((i, j) => (worse(errors[i], errors[j]) ? 1 : -1));
  for (const i of order.slice(-columns)) {
    const [at, x] = [place(errors[i]), toX(win.left + (i + 0.5) * win.cell[1]) - width / 2];
    context.fillStyle = rgb(colourAt(scene, at));
    if (at === at) context.fillRect(x, side / 2, width, -at * side * 0.46);
    else context.fillRect(x, 0, width, side);
  }
  context.fillStyle = "#888";
  context.fillRect(0, side / 2, side, 0.5);
}

function drawLabels(context, { win, toX, toY, line, side, ink }, textsAt) {
  if (toX(1) - toX(0) < 37) return;
  Object.assign(context, { font: "10px sans-serif", textAlign: "center", textBaseline: "middle" });
  const { data, width } = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  for (let i = 0; i < win.height * win.width; i++) {
    const x = toX(win.left + (i % win.width) + 0.5);
    const y = line ? 9 : toY(win.top + Math.floor(i / win.width) + 0.5);
    const [row, column] = [y, x].map((at) => clamp(Math.floor((at * width) / side), 0, width - 1));
    const [red, green, blue, alpha] = data.subarray(4 * (row * width + column));
    context.fillStyle = !alpha ? ink : 0.3 * red + 0.6 * green + 0.1 * blue > 128 ? "#000" : "#fff";
    textsAt(i).forEach((text, k, all) => context.fillText(text, x, y + 10 * (k - (all.length - 1) / 2), toX(1) - toX(0) - 3));
  }
}

function outline(context, trace) {
  for (const [lineWidth, strokeStyle] of [[3, "#fff"], [1.2, "#000"]]) {
    Object.assign(context, { lineWidth, strokeStyle }).beginPath();
    trace();
    context.stroke();
  }
}

