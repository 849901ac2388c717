import { stamp } from "./drawing.js";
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

