// The zoomable panels, for the live widget and for exported pages. Text is only ever set as text.
//
// A source hands the viewer a `scene` (scene.py) and a `window` of pooled pixels (pixels.py), and answers questions
// about single pixels. The kernel is one source; the arrays inside a page are the other.

const NOT_FINITE = 255;
const EXACT = 32;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== false && child !== ""));
  return element;
}
const div = (className, ...children) => make("div", { className }, ...children);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const rgb = (colour) => `rgb(${colour.join(",")})`;

function table([head, ...rows]) {
  const row = (cells, tag) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const body = make("tbody", {}, ...rows.map((cells) => row(cells, "td")));
  return div("rl-scroll", make("table", {}, make("thead", {}, row(head, "th")), body));
}

function digits(value, count) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "inf" : "-inf";
  const size = Math.abs(value);
  if (size === 0 || (size >= 0.01 && size < 1e6)) return String(Number(value.toPrecision(count)));
  return value.toExponential(Math.max(1, count - 4)).replace("e+", "e");
}
const signed = (value) => (value > 0 ? "+" : "") + digits(value, 3);

// As in the kernel: matching NaNs and infinities do not differ, and any other is NaN.
function difference(a, b) {
  if (a === b || (a !== a && b !== b)) return 0;
  return Number.isFinite(a - b) ? a - b : NaN;
}
const worse = (error, than) => than === than && !(Math.abs(error) <= Math.abs(than));

// ---------------------------------------------------------------- drawing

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

// ---------------------------------------------------------------- the viewer

class Viewer {
  constructor(element, source) {
    Object.assign(this, { source, zoom: 1, centre: null, hover: null, pinned: null, panels: [], opened: new Set() });
    this.parts = Object.fromEntries(
      ["summary", "call", "tools", "grid", "inspector", "table", "details"].map((part) => [part, div(`rl-${part}`)]),
    );
    const { summary, call, tools, grid, inspector, table, details } = this.parts;
    inspector.hidden = true;
    this.root = div("rl rl-empty", div("rl-working", "Running…"), summary, call, tools, grid);
    const hints = div("rl-note", "Ctrl+wheel zooms and a drag pans. Click a pixel to inspect it, or a verdict for its reason.");
    this.root.append(div("rl-below", hints, inspector, table, details));
    element.append(this.root);
    this.observer = new ResizeObserver(() => this.side !== this.measure() && this.draw());
    this.observer.observe(grid);
    this.clock = setInterval(() => this.tick(), 1000);
  }

  close() {
    this.observer.disconnect();
    clearInterval(this.clock);
  }

  get size() {
    const { shape } = this.scene;
    return [shape.length > 3 ? shape.at(-2) : 1, shape.at(-1)];
  }

  // Show a new scene, or only new pixels.
  show(scene, selection, win) {
    const fresh = scene !== this.scene || this.picked !== JSON.stringify({ ...selection, box: null });
    const resized = !this.scene || String(scene.shape) !== String(this.scene.shape);
    Object.assign(this, { scene, selection, win, picked: JSON.stringify({ ...selection, box: null }) });
    if (resized) this.adopt(selection.box);
    if (fresh) this.build();
    this.draw();
    if (fresh) this.probe(this.hover ?? this.pinned);
    if (fresh) this.inspect();
  }

  adopt(box) {
    const [height, width] = this.size;
    const [top, bottom, left, right] = box ?? [0, height, 0, width];
    this.zoom = Math.max(height, width) / Math.max(bottom - top, right - left);
    Object.assign(this, { centre: [(top + bottom) / 2, (left + right) / 2], hover: null, pinned: null });
  }

  build() {
    const { scene, parts } = this;
    if (scene.serial !== this.root.dataset.serial) this.since = Date.now();
    this.root.classList.remove("rl-empty");
    this.root.dataset.serial = scene.serial ?? "";
    parts.summary.textContent = scene.summary;
    parts.call.textContent = scene.call;
    this.buildTools();
    this.panels = scene.panels.map((panel) => this.buildPanel(panel));
    parts.grid.replaceChildren(...this.panels.map((panel) => panel.element));
    parts.grid.style.maxWidth = `${scene.panels.length * 230}px`;
    parts.grid.style.setProperty("--lines", Math.max(2, this.win?.channels ?? 1));
    const head = ["runner", "verdict", "max |Δ|", "unequal (all)", "dtype", "shape", "strides", "warm time"];
    if (!scene.interior) head[3] = "unequal";
    const rows = scene.panels.map((p) => [p.name, p.verdict, p.max, ...(p.row ?? Array(5).fill(""))]);
    parts.table.replaceChildren(table([head, ...rows]));
    parts.details.replaceChildren(
      ...scene.panels.filter((panel) => panel.explanation).map((panel) => this.buildDetails(panel)),
      scene.python ? this.fold("python", "This view as Python", make("pre", {}, scene.python)) : "",
      this.fold("versions", "Versions and hardware", make("p", {}, scene.environment)),
      div("rl-note", this.source.note ?? ""),
    );
    this.tick();
  }

  fold(key, title, ...children) {
    const details = make("details", { open: this.opened.has(key) }, make("summary", {}, title), ...children);
    details.dataset.key = key;
    details.ontoggle = () => this.opened[details.open ? "add" : "delete"](key);
    return details;
  }

  buildDetails({ name, explanation, sources }) {
    const titles = { call: "The exact call", graphs: "The graphs", code: "The generated code" };
    const folds = Object.keys(titles).filter((key) => sources[key]);
    return this.fold(
      `why ${name}`,
      `${name}: why, and what ran`,
      make("p", {}, explanation),
      ...folds.map((key) => this.fold(`${key} ${name}`, titles[key], make("pre", {}, sources[key]))),
    );
  }

  reveal(key) {
    const details = [...this.parts.details.children].find((child) => child.dataset.key === key);
    if (!details) return;
    details.open = true;
    details.scrollIntoView({ block: "nearest" });
  }

  buildTools() {
    const { scene, selection } = this;
    const labelled = (text, key, control, read) => {
      control.disabled = Boolean(this.source.fixed?.includes(key));
      control.onchange = () => this.select({ [key]: read(control) });
      control.ariaLabel = text || key;
      return make("label", {}, ...(control.type === "checkbox" ? [control, text] : [text, control]));
    };
    const menu = (text, key, options) => {
      const items = options.map(([value, label]) => make("option", { selected: value === selection[key] }, label));
      return labelled(text, key, make("select", {}, ...items), (select) => options[select.selectedIndex][0]);
    };
    const counter = (key, count) => {
      const input = make("input", { type: "number", min: 0, max: count - 1, value: selection[key] });
      return count > 1 && labelled(key, key, input, () => clamp(Math.round(Number(input.value)) || 0, 0, count - 1));
    };
    const button = (text, title, onclick, disabled = false) => make("button", { title, onclick, disabled }, text);
    const [batch, channels, depth] = scene.shape;
    const names = scene.panels.filter((panel) => !panel.blank).map((panel) => [panel.name, panel.name]);
    const letters = [..."RGBA".slice(0, channels)].map((letter, c) => [c, `${c} (${letter})`]);
    const colour = scene.shape.length > 3 && (channels === 3 || channels === 4);
    const ranked = scene.panels.filter((panel) => panel.worst);
    const size = (panel) => (panel.max === "NaN/inf" ? Number.MAX_VALUE : panel.finite_max);
    ranked.sort((a, b) => (b.tone === "bad") - (a.tone === "bad") || size(b) - size(a));
    const focused = this.parts.tools.contains(document.activeElement) && document.activeElement.ariaLabel;
    const box = make("input", { type: "checkbox", checked: selection.interior });
    const tools = [
      scene.has_grad && menu("", "of", [["output", "output"], ["grad", "gradient"]]),
      menu("against", "against", names),
      menu("", "linear", [[false, "log scale"], [true, "linear scale"]]),
      counter("batch", batch),
      colour ? menu("channel", "channel", [[-1, "all"], ...letters]) : counter("channel", channels),
      scene.shape.length === 5 && counter("depth", depth),
      labelled("no border", "interior", box, () => box.checked),
      make("span", {}, button("−", "Zoom out", () => this.zoomBy(0.5)), " ", button("+", "Zoom in", () => this.zoomBy(2)),
        " ", button("Fit", "Show everything", () => this.zoomBy(0))),
      button("Worst pixel", ranked[0] ? `That of ${ranked[0].name}` : "", () => this.jump(ranked[0].worst), !ranked[0]),
      scene.python && button("Copy as Python", "Code for this view", (event) => this.copy(event.target)),
    ];
    this.parts.tools.replaceChildren(...tools.filter(Boolean));
    if (focused) [...this.parts.tools.querySelectorAll("select, input")].find((c) => c.ariaLabel === focused)?.focus();
  }

  async copy(button) {
    try {
      await navigator.clipboard.writeText(this.scene.python);
      button.textContent = "Copied";
    } catch {
      this.reveal("python"); // no clipboard outside a secure context
    }
  }

  buildPanel(panel) {
    const tile = (kind) => {
      const canvas = make("canvas", { role: "img", ariaLabel: `${panel.name}: ${kind}` });
      this.listen(canvas);
      return canvas;
    };
    const [background, color] = this.scene.tones[panel.tone];
    const onclick = () => this.reveal(`why ${panel.name}`);
    const chip = make("div", { className: "rl-chip", title: panel.explanation, onclick }, panel.verdict);
    Object.assign(chip.style, { background, color });
    const [picture, heat] = [!panel.blank && tile("result"), !panel.blank && panel.state !== "base" && tile("error")];
    const progress = panel.state === "running" && [make("progress"), div("rl-elapsed")];
    const upper = div("rl-tile", picture || div("rl-blank", panel.blank, ...(progress || [])));
    const zero = div("rl-zero");
    const lower = panel.state === "base" ? div("rl-tile rl-key", this.legend()) : div("rl-tile", heat, heat && zero);
    const max = make("button", { className: "rl-max", disabled: !panel.worst, onclick: () => this.jump(panel.worst) });
    max.textContent = panel.max && `${this.scene.interior ? "inner" : "max"} |Δ| ${panel.max}`;
    max.title = panel.worst ? "Go to this pixel" : "";
    const probe = div("rl-probe");
    const name = make("div", { className: "rl-name", title: panel.name, onclick }, panel.name);
    const element = div("rl-panel", name, div("rl-ran", panel.ran), chip, div("rl-causes", panel.causes));
    element.append(upper, lower, max, probe);
    Object.assign(element.dataset, { name: panel.name, state: panel.state, tone: panel.tone });
    return { ...panel, element, picture, heat, probe, zeroNote: zero, maxButton: max };
  }

  legend() {
    const { scene, selection } = this;
    const { top, bottom, max, faintest } = scene.scale;
    const stops = Array.from({ length: 17 }, (_, i) => (i - 8) / 8).map((t) => Math.sign(t) * faintest + t * (1 - faintest));
    const bar = div("rl-bar");
    bar.style.background = `linear-gradient(to right, ${stops.map((at) => rgb(colourAt(scene, at))).join(",")})`;
    const end = selection.linear ? digits(max, 2) : digits(10 ** top, 1).replace(".0e", "e");
    const ticks = [`−${end}`, selection.linear ? "0" : `±1e${bottom}`, `+${end}`];
    const swatch = (colour, text) => {
      const square = make("span", { className: "rl-swatch" });
      square.style.background = rgb(colour);
      return make("span", {}, square, `${text} `);
    };
    return div(
      "rl-blank",
      `Δ = run − ${selection.against}${selection.channel < 0 ? ", worst channel" : ""}, `,
      make("b", {}, selection.linear ? "linear scale" : "log scale"),
      bar,
      div("rl-ticks", ...ticks.map((text) => make("span", {}, text))),
      div("", swatch(colourAt(scene, 0), "0"), swatch(scene.nan_colour, "NaN, inf")),
      div("", "○ the worst pixel"),
    );
  }

  tick() {
    for (const element of this.root.querySelectorAll(".rl-elapsed")) {
      element.textContent = `${Math.round((Date.now() - this.since) / 1000)} s`;
    }
  }

  measure() {
    return Math.round(this.parts.grid.querySelector(".rl-tile")?.clientWidth ?? 0);
  }

  // How pixels map to a tile. An axis too thin to see is stretched.
  geometry() {
    const [[height, width], side, line] = [this.size, this.side || 136, this.scene.shape.length === 3];
    const unit = (side / Math.max(height, width)) * this.zoom;
    const scales = [line ? side : Math.max(unit, 12 / height), Math.max(unit, 12 / width)];
    this.centre = [height, width].map((n, k) => {
      const half = side / scales[k] / 2;
      return 2 * half >= n ? n / 2 : clamp(this.centre[k], half, n - half);
    });
    const [toY, toX] = scales.map((scale, k) => (at) => side / 2 + (at - this.centre[k]) * scale);
    return { side, line, scales, toY, toX };
  }

  draw() {
    this.side = this.measure();
    if (!this.win || !this.side) return;
    const { scene, selection, win } = this;
    const frame = { ...this.geometry(), scene, win, place: placer(scene.scale, selection.linear) };
    [frame.rows, frame.columns] = [Math.ceil(win.height / win.cell[0]), Math.ceil(win.width / win.cell[1])];
    frame.ink = getComputedStyle(this.root).color;
    const { side, toX, toY, line } = frame;
    const [height, width] = this.size;
    const [count, base] = [win.height * win.width, win.panels[selection.against]?.values];
    const begin = (canvas) => {
      canvas.width = canvas.height = Math.round(side * devicePixelRatio);
      const context = canvas.getContext("2d", { willReadFrequently: true });
      context.scale(canvas.width / side, canvas.width / side);
      context.rect(toX(0), toY(0), toX(width) - toX(0), toY(height) - toY(0));
      context.clip();
      return context;
    };
    for (const panel of this.panels) {
      const data = win.panels[panel.name];
      if (!data || !panel.picture) continue;
      const channels = (values, i) => Array.from({ length: win.channels }, (_, c) => values[c * count + i]);
      const contexts = [begin(panel.picture)];
      (line ? drawSignal : drawPicture)(contexts[0], frame, data.picture);
      if (data.values) drawLabels(contexts[0], frame, (i) => channels(data.values, i).map((v) => digits(v, 6)));
      if (panel.heat && data.error) {
        const context = begin(panel.heat);
        contexts.push(context);
        (line ? drawStems : drawErrors)(context, frame, data.error);
        if (data.values) drawLabels(context, frame, (i) => [signed(data.error[i] * scene.scale.max)]);
        this.annotate(context, frame, panel);
        const here = data.error.every((error) => error === 0) ? "all zero in this view" : "";
        panel.zeroNote.textContent = panel.zero ? (scene.interior ? "interior all zero" : "all zero") : here;
      }
      for (const context of this.pinned ? contexts : []) {
        const [y, x] = this.pinned;
        const [w, h] = [Math.max(4, toX(1) - toX(0)), Math.max(4, toY(1) - toY(0))];
        outline(context, () => context.rect(toX(x + 0.5) - w / 2, toY(y + 0.5) - h / 2, w, h));
      }
    }
  }

  // Grey out the border if it is left out, and ring the worst pixel while it is too small to see.
  annotate(context, { scene, toX, toY, side }, { worst }) {
    const { batch, channel, depth } = this.selection;
    if (scene.interior) {
      const [[z0, z1], [y0, y1], [x0, x1]] = [[0, 1], [0, 1], ...scene.interior].slice(-3);
      context.beginPath();
      context.rect(0, 0, side, side);
      if (z0 <= depth && depth < z1) context.rect(toX(x0), toY(y0), toX(x1) - toX(x0), toY(y1) - toY(y0));
      context.fillStyle = "#8a8a8a";
      context.fill("evenodd");
    }
    if (!worst || toX(1) - toX(0) > 8) return;
    const [z, y, x] = [0, 0, ...worst.slice(2)].slice(-3);
    if (worst[0] === batch && z === depth && (channel < 0 || channel === worst[1])) {
      outline(context, () => context.arc(toX(x + 0.5), toY(y + 0.5), 6, 0, 7));
    }
  }

  listen(canvas) {
    const at = (event) => {
      const { side, scales } = this.geometry();
      return [event.offsetY, event.offsetX].map((p, k) => this.centre[k] + (p - side / 2) / scales[k]);
    };
    const pixel = (event) => {
      const found = at(event).map(Math.floor);
      return found.every((i, k) => i >= 0 && i < this.size[k]) ? found : null;
    };
    let drag = null;
    canvas.onpointerdown = (event) => {
      drag = { from: [event.clientY, event.clientX], centre: this.centre, moved: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!drag) return this.probe((this.hover = pixel(event)) ?? this.pinned);
      const moved = [event.clientY - drag.from[0], event.clientX - drag.from[1]];
      if (!(drag.moved ||= Math.hypot(...moved) > 3)) return;
      const { scales } = this.geometry();
      this.centre = drag.centre.map((centre, k) => centre - moved[k] / scales[k]);
      this.select({});
    };
    canvas.onpointerup = (event) => {
      if (drag && !drag.moved) {
        this.pinned = pixel(event);
        this.draw();
        this.inspect();
      }
      drag = null;
    };
    canvas.onpointerleave = () => this.probe((this.hover = null) ?? this.pinned);
    canvas.ondblclick = () => this.zoomBy(0);
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(2 ** clamp(-event.deltaY / 100, -1, 1), at(event));
    };
  }

  zoomBy(factor, about = this.pinned?.map((i) => i + 0.5) ?? this.centre) {
    const zoom = clamp(this.zoom * factor, 1, Math.max(1, Math.max(...this.size) / 2));
    this.centre = this.centre.map((centre, k) => about[k] + ((centre - about[k]) * this.zoom) / zoom);
    this.zoom = zoom;
    this.select({});
  }

  jump([batch, channel, ...rest]) {
    const [depth, y, x] = [0, 0, ...rest].slice(-3);
    const wanted = { batch, depth, channel: this.selection.channel < 0 ? -1 : channel };
    if (this.source.fixed?.some((key) => key in wanted && wanted[key] !== this.selection[key])) return;
    Object.assign(this, { centre: [y + 0.5, x + 0.5], pinned: [y, x], hover: null });
    this.zoom = Math.max(1, Math.max(...this.size) / 3);
    this.select(wanted);
    this.probe(this.pinned);
    this.inspect();
  }

  select(changes) {
    const { side, scales } = this.geometry();
    const edges = this.centre.flatMap((centre, k) => [
      Math.max(0, Math.floor(centre - side / scales[k] / 2 + 1e-6)),
      Math.min(this.size[k], Math.ceil(centre + side / scales[k] / 2 - 1e-6)),
    ]);
    if (Object.keys(changes).every((key) => changes[key] === this.selection[key])) this.draw();
    this.source.select({ ...changes, box: this.zoom > 1 && !changes.of ? edges : null }, side * devicePixelRatio);
  }

  async probe(pixel) {
    const asked = (this.asked = {});
    const values = pixel && (await this.source.values(...pixel));
    if (asked !== this.asked) return;
    const { against, channel } = this.selection;
    for (const { name, probe, state, maxButton } of this.panels) {
      const lines = Array.from(values?.[name] ?? [], (value, c) => {
        const error = state === "base" ? "" : signed(difference(value, values[against][c]));
        return channel < 0 ? `${"RGBA"[c]} ${digits(value, 7).padEnd(8)} ${error}` : `${digits(value, 9)}\n${error && "Δ "}${error}`;
      });
      probe.textContent = lines.join("\n");
      if (state === "base") {
        const place = pixel && (this.scene.shape.length > 3 ? `y ${pixel[0]}, x ${pixel[1]}` : `x ${pixel[1]}`);
        maxButton.textContent = values ? `at ${place}` : `shown: ${this.scene.range.map((v) => digits(v, 3)).join(" to ")}`;
      }
    }
  }

  async inspect() {
    const asked = (this.inspected = {});
    const { inspector } = this.parts;
    inspector.replaceChildren();
    const found = this.pinned && (await this.source.inspect(...this.pinned));
    if (asked !== this.inspected) return;
    inspector.hidden = !found;
    if (!found) return;
    inspector.append(make("b", {}, found.title), ...found.lines.map((line) => div("", line)), ...found.tables.map(table));
  }
}

// ---------------------------------------------------------------- sources

const copyOf = (view) => view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);

function typedWindow(win, line, bytesOf) {
  if (!win) return null;
  const types = { picture: line ? Float32Array : Uint8Array, error: Float32Array, values: Float64Array, coarse: Uint16Array, patch: Uint32Array };
  const typed = (panel) => Object.fromEntries(Object.entries(panel).map(([k, v]) => [k, new types[k](bytesOf(v))]));
  const panels = Object.fromEntries(Object.entries(win.panels).map(([name, p]) => [name, typed(p)]));
  for (const panel of Object.values(panels)) expand(panel, panels.reference.picture);
  return { ...win, panels };
}

// The inverse of `compact` in pixels.py.
function expand(panel, base) {
  if (panel.patch) {
    panel.picture = base.slice();
    for (const entry of panel.patch) panel.picture[entry >>> 8] = entry & 255;
  }
  if (panel.coarse) {
    const bits = new Uint32Array(panel.coarse);
    for (let i = 0; i < bits.length; i++) bits[i] <<= 16;
    panel.error = new Float32Array(bits.buffer);
  }
}

// The kernel. One question of each kind is in flight, and only the newest waits behind it.
function render({ model, el }) {
  const [lanes, client] = [{}, Math.random()];
  let [serial, scene, changes] = [0, null, {}];
  const pump = (kind) => {
    const lane = lanes[kind];
    if (!lane.next || (lane.sent && Date.now() - lane.sent.time < 5000)) return;
    [lane.sent, lane.next] = [{ ...lane.next, time: Date.now(), id: `${client} ${serial++}` }, null];
    model.send({ kind, id: lane.sent.id, ...lane.sent.question() });
  };
  const ask = (kind, question) =>
    new Promise((resolve) => {
      (lanes[kind] ??= {}).next = { question, resolve };
      pump(kind);
    });
  const answered = ({ kind, id, answer }, buffers) => {
    const lane = lanes[kind];
    if (lane?.sent?.id !== id) return;
    const numbers = (name, k) => [name, new Float64Array(copyOf(buffers[k]))];
    lane.sent.resolve(kind === "values" && answer ? Object.fromEntries(answer.map(numbers)) : answer);
    lane.sent = null;
    pump(kind);
  };
  // A question about a pixel must not overtake the selection that it is about.
  let selected = Promise.resolve();
  const about = (kind) => (y, x) => (lanes.select?.next ? selected : Promise.resolve()).then(() => ask(kind, () => ({ y, x })));
  const viewer = new Viewer(el, {
    select(more, side) {
      Object.assign(changes, more);
      selected = ask("select", () => [{ changes, side }, (changes = {})][0]);
    },
    values: about("values"),
    inspect: about("inspect"),
  });
  viewer.root.classList.add("rl-live");
  const update = () => {
    const frame = model.get("frame");
    viewer.root.classList.toggle("rl-stale", model.get("stale"));
    if (!frame.selection || frame === viewer.frame) return;
    if (model.get("scene").version !== scene?.version) scene = model.get("scene");
    viewer.frame = frame;
    viewer.show(scene, frame.selection, typedWindow(frame.window, scene.shape.length === 3, copyOf));
  };
  model.on("change:frame", update);
  model.on("change:stale", update);
  model.on("msg:custom", answered);
  update();
  return () => viewer.close();
}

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

export default { render };
export { mountPage };
