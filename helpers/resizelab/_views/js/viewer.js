// The zoomable panels. `source` is the kernel or a page's own arrays: it has select, values and input, and the kernel more.
import { Camera } from "./camera.js";
import { Details } from "./details.js";
import { div, patchChildren, replaceKeepingFocus, span } from "./dom.js";
import { ROOM_FOR_LABELS, blankCanvas } from "./drawing.js";
import { listenToKeys, listenToPointers } from "./gestures.js";
import { inspect } from "./inspector.js";
import { INPUT, paintLayer } from "./layers.js";
import { difference, digits, signed, sizeOf, zyx } from "./numbers.js";
import { inputColumn, runColumn } from "./panels.js";
import { Stage } from "./stage.js";
import { toolsFor } from "./tools.js";

const USUAL_SIDE = 116; // of a tile, until it can be measured
const FEWEST_INPUT_PIXELS = 6; // across, so that the taps stay in sight

const isInside = (pixel, box) => pixel.every((i, k) => box[2 * k] <= i && i < box[2 * k + 1]);

export class Viewer {
  camera = new Camera();
  details = new Details();
  side = USUAL_SIDE;
  hover = null;
  measuring = null;
  pinned = null; // the inspected pixel, unless that is `pinnedInput`

  constructor(element, source) {
    this.source = source;
    const names = ["message", "summary", "call", "limits", "tools", "panels", "grid", "inspector", "progress"];
    this.parts = Object.fromEntries(names.map((name) => [name, div(`rl-${name}`)]));
    this.stage = new Stage(this);
    const { message, summary, call, limits, tools, panels, grid, inspector } = this.parts;
    message.role = "alert";
    this.parts.progress.role = "status";
    Object.assign(panels, { role: "group", ariaLabel: "The panels. Arrows move the inspected pixel, and Shift+arrows pan." });
    inspector.hidden = true;
    panels.append(grid, this.stage.element);
    listenToKeys(panels, this);
    const below = div("rl-below", this.details.table, this.details.folds);
    this.root = div("rl rl-viewer rl-empty", message, div("rl-working", "Running…"), summary, call, limits, tools, panels, inspector, below);
    element.append(this.root);
    new ResizeObserver(() => this.scene && this.width !== panels.clientWidth && this.resize()).observe(panels);
  }

  get size() {
    return sizeOf(this.scene.shape);
  }

  // A part of the column of the scene's kth panel. The input's column comes before them.
  inColumn(k, selector) {
    return this.parts.grid.children[k + 1].querySelector(selector);
  }

  // Show a new scene, or only new pixels.
  show(scene, selection, win, input) {
    const picked = JSON.stringify({ ...selection, box: null, input_box: null, only: null });
    const isFresh = scene !== this.scene || picked !== this.picked;
    const isResized = String(scene.shape) !== String(this.scene?.shape);
    Object.assign(this, { scene, selection, win, input, picked });
    if (isResized) {
      this.camera.lookAt(selection.box, this.size);
      this.hover = this.pinned = this.pinnedInput = null;
    }
    if (!isFresh) return this.draw();
    this.build();
    this.refresh();
  }

  refresh() {
    inspect(this);
    this.probe();
    this.draw();
  }

  build() {
    const { scene, parts, root } = this;
    this.palette ??= Uint8Array.from(scene.palette.match(/../g), (pair) => parseInt(pair, 16));
    root.classList.remove("rl-empty");
    parts.summary.textContent = scene.summary;
    parts.call.textContent = scene.call;
    parts.limits.textContent = scene.note ?? "";
    const tools = toolsFor(this).filter(Boolean);
    const looks = this.picked + tools.map((tool) => tool.outerHTML).join();
    if (looks !== this.toolsLooks) replaceKeepingFocus(parts.tools, tools); // else an open menu would close
    this.toolsLooks = looks;
    const count = parts.grid.children.length;
    const columns = [inputColumn(this), ...scene.panels.map((panel) => runColumn(this, panel))];
    patchChildren(parts.grid, columns);
    for (const canvas of parts.grid.querySelectorAll("canvas")) {
      if (!canvas.onpointerdown) listenToPointers(canvas, this, () => canvas.dataset.panel);
    }
    parts.grid.style.setProperty("--columns", columns.length);
    parts.grid.style.setProperty("--lines", this.selection.channel < 0 ? scene.shape[1] : 2);
    this.stage.build();
    this.details.show(scene);
    if (count !== columns.length) this.resize();
  }

  // The size of a tile decides how many pixels to ask for.
  resize() {
    this.width = this.parts.panels.clientWidth;
    this.side = this.parts.grid.querySelector(".rl-tile").clientWidth || this.side;
    queueMicrotask(() => this.select({}));
  }

  frame(name) {
    if (this.stage.isOpen) return this.stage.frame(name);
    const area = [this.side, this.side];
    const isSignal = this.scene.shape.length === 3;
    const frame = this.camera.frame(this.size, area, isSignal);
    if (name !== INPUT) return frame;
    const size = sizeOf(this.scene.input.shape);
    const usual = this.camera.frame(size, area, isSignal, FEWEST_INPUT_PIXELS);
    // While the inspected pixel is in sight, so is every tap that was measured of it.
    const taps = this.pinned && isInside(this.pinned, frame.box) ? (this.inspected?.measured?.taps ?? []) : [];
    if (taps.every(([y, x]) => isInside([y, x], usual.centres))) return usual;
    const box = [0, 1].flatMap((k) => [Math.min(...taps.map((tap) => tap[k])) - 1, Math.max(...taps.map((tap) => tap[k])) + 2]);
    const camera = new Camera();
    camera.lookAt(box, size);
    camera.zoom = Math.max(1, camera.zoom);
    return camera.frame(size, area, isSignal, FEWEST_INPUT_PIXELS);
  }

  draw() {
    this.root.classList.toggle("rl-zoomed", this.camera.zoom > 1);
    if (this.stage.isOpen) return this.stage.draw();
    for (const canvas of this.parts.grid.querySelectorAll("canvas")) {
      const { panel: name, layer } = canvas.dataset;
      const frame = this.frame(name);
      paintLayer(blankCanvas(canvas, frame.area), this, frame, name, layer === "heat");
    }
    for (const [k, panel] of this.scene.panels.entries()) {
      const zero = this.inColumn(k, ".rl-zero");
      const heat = this.win?.panels[panel.name]?.heat;
      const everywhere = this.selection.interior ? "interior all zero" : "all zero";
      if (heat) zero.textContent = !panel.worst ? everywhere : heat.some(Boolean) ? "" : "all zero in this view";
    }
  }

  select(changes) {
    if (Object.keys(changes).every((key) => changes[key] === this.selection[key])) this.draw();
    const isZoomed = this.camera.zoom > 1 && !changes.of;
    const [box, input_box] = [undefined, INPUT].map((name) => (isZoomed ? this.frame(name).box : null));
    const only = this.stage.isOpen ? this.stage.layers.map(([name]) => name) : null;
    this.source.select({ ...changes, box, input_box, only }, Math.max(...this.frame().area) * devicePixelRatio);
  }

  zoomBy(factor, about = this.pinned?.map((i, k) => (i + 0.5) / this.size[k])) {
    this.camera.centre = this.frame().centre;
    this.camera.zoomBy(factor, this.size, about);
    this.select({});
  }

  jump(index) {
    const [batch, channel] = index;
    const [depth, y, x] = zyx(index);
    const wanted = Object.entries({ batch, depth, channel: this.selection.channel < 0 ? -1 : channel });
    const changes = wanted.filter(([key, value]) => value !== this.selection[key]);
    if (changes.some(([key]) => this.scene.fixed?.includes(key))) return;
    this.camera.centre = [y, x].map((i, k) => (i + 0.5) / this.size[k]);
    this.camera.zoom = Math.max(1, Math.max(...this.size) / (this.frame().area[1] < 3 * ROOM_FOR_LABELS ? 2 : 3));
    this.select(Object.fromEntries(changes));
    this.pin([y, x]);
  }

  pin(pixel, pinnedInput = null) {
    Object.assign(this, { pinned: pixel, pinnedInput, hover: null });
    if (pixel && !isInside(pixel, this.frame().box)) {
      this.camera.centre = pixel.map((i, k) => (i + 0.5) / this.size[k]);
      this.select({});
    }
    this.refresh();
  }

  hoverAt(pixel) {
    this.hover = pixel;
    this.probe();
  }

  // Each run's values under the pointer, or else at the inspected pixel.
  async probe() {
    const pixel = this.hover ?? this.pinned;
    const asked = Symbol();
    this.probed = asked;
    const values = pixel && (await this.source.values(...pixel));
    if (asked !== this.probed) return;
    this.parts.grid.dataset.probed = !values ? "" : this.pinned ? "pinned" : "hovered";
    const { against, channel } = this.selection;
    const place = values ? `at ${this.scene.shape.length > 3 ? `y ${pixel[0]}, ` : ""}x ${pixel[1]}` : "";
    const readout = [place];
    for (const [k, panel] of this.scene.panels.entries()) {
      const lines = Array.from(values?.[panel.name] ?? [], (value, c) => {
        const error = panel.state === "base" ? "" : signed(difference(value, values[against][c]));
        return channel < 0 ? [`${"RGBA"[c]} ${digits(value, 7)}`, error] : [digits(value, 9), error && `Δ ${error}`];
      });
      this.inColumn(k, ".rl-probe").replaceChildren(...lines.map((texts) => div("", ...texts.map((text) => span("", text)))));
      if (panel.state === "base") this.inColumn(k, ".rl-max").textContent = place;
      if (values && this.stage.layers.some(([name]) => name === panel.name)) {
        readout.push(`${panel.name}: ${lines.map((texts) => texts.join(" ")).join("   ")}`);
      }
    }
    this.stage.readout.textContent = readout.join("\n");
  }
}
