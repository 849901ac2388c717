// One panel at the full width, which can be flipped or wiped against another.
import { mapping } from "./camera.js";
import { button, div, labelled, make, menu, replaceKeepingFocus } from "./dom.js";
import { blankCanvas, outline } from "./drawing.js";
import { listenToPointers } from "./gestures.js";
import { INPUT, paintLayer } from "./layers.js";
import { clamp, sizeOf } from "./numbers.js";
import { rangeOf } from "./panels.js";

const TALLEST = 0.66; // of the window

export class Stage {
  layers = []; // none while it is closed; else the left one, and perhaps a right one. Each is [name, isHeat].
  wipe = 0.5;

  constructor(viewer) {
    this.viewer = viewer;
    this.canvas = make("canvas", { role: "img", ariaLabel: "the enlarged panel" });
    [this.bar, this.readout] = [div("rl-tools"), div("rl-probe")];
    this.captions = [div("rl-caption"), div("rl-caption rl-right")];
    this.element = div("rl-stage", this.bar, div("rl-tile", this.canvas, ...this.captions), this.readout);
    this.element.hidden = true;
    listenToPointers(this.canvas, viewer, ([, x]) => this.layers[x < this.split ? 0 : this.layers.length - 1]?.[0]);
  }

  get isOpen() {
    return this.layers.length > 0;
  }

  get area() {
    const [[height, width], across] = [this.viewer.size, this.viewer.parts.panels.clientWidth - 2];
    return [Math.round(clamp((across * height) / width, 200, Math.max(200, TALLEST * innerHeight))), across];
  }

  // Where the left layer ends, in screen pixels.
  get split() {
    return this.area[1] * (this.layers.length > 1 ? this.wipe : 1);
  }

  show(layers) {
    const opensOrCloses = !layers.length || !this.isOpen;
    this.layers = layers;
    this.build();
    this.viewer.resize();
    if (opensOrCloses) this.viewer.parts.panels.focus({ preventScroll: true });
  }

  flip() {
    this.wipe = this.wipe < 0.5 ? 1 : 0;
    this.build();
    this.draw();
  }

  options() {
    const drawn = this.viewer.scene.panels.filter((panel) => !panel.blank);
    const errors = drawn.filter((panel) => panel.state !== "base").map(({ name }) => [[name, true], `${name}: error`]);
    return [[[INPUT, false], "the input"], ...drawn.map(({ name }) => [[name, false], name]), ...errors];
  }

  build() {
    const { viewer, layers } = this;
    [this.element.hidden, viewer.parts.grid.hidden] = [!this.isOpen, this.isOpen];
    if (!this.isOpen) return;
    const options = this.options();
    const [left, right] = layers.map((layer) => options.find(([other]) => String(other) === String(layer)));
    const slider = make("input", { type: "range", min: 0, max: 1, step: 0.005, value: this.wipe, ariaLabel: "wipe" });
    slider.oninput = () => {
      this.wipe = Number(slider.value);
      this.draw();
    };
    const others = [[null, "nothing"], ...options];
    const beside = (layer) => {
      this.wipe = 0.5;
      this.show(layer ? [layers[0], layer] : [layers[0]]);
    };
    replaceKeepingFocus(this.bar, [
      button("All panels", "Escape", () => this.show([])),
      labelled("show", menu("show", options, left?.[0], (layer) => this.show([layer, ...layers.slice(1)]))),
      labelled("beside", menu("beside", others, right?.[0] ?? null, beside)),
      right && labelled("wipe", slider),
      right && button("Flip", "Show one, then the other (F)", () => this.flip()),
    ]);
    [left, right].forEach((option, k) => {
      const [[name, isHeat], label] = option ?? [[], k ? "" : "It has no picture yet."];
      const panel = viewer.scene.panels.find((other) => other.name === name);
      const words = panel ? `${label} (${panel.verdict})` : label;
      this.captions[k].replaceChildren(words, isHeat ? rangeOf(viewer, panel) : "");
    });
  }

  // Beside a result, the input is stretched to lie on it.
  frame(name) {
    const { camera, size, scene } = this.viewer;
    const [isSignal, inputSize] = [scene.shape.length === 3, sizeOf(scene.input.shape)];
    if (name === INPUT && this.layers.length === 1) return camera.frame(inputSize, this.area, isSignal);
    const frame = camera.frame(size, this.area, isSignal);
    const scales = frame.scales.map((scale, k) => (scale * size[k]) / inputSize[k]);
    return name === INPUT ? mapping(inputSize, frame.area, scales, frame.centre, isSignal) : frame;
  }

  draw() {
    const [[height, width], { split, viewer }] = [this.area, this];
    this.canvas.parentElement.style.height = `${height}px`;
    const context = blankCanvas(this.canvas, this.area);
    this.layers.forEach(([name, isHeat], k) => paintLayer(context, viewer, this.frame(name), name, isHeat, k ? [split, width] : [0, split]));
    [this.captions[0].hidden, this.captions[1].hidden] = [split === 0, split === width];
    if (split > 0 && split < width) outline(context, () => context.rect(split, -2, 0, height + 4));
  }
}
