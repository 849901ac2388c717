// The columns of the view: the input, then each run with its verdict, result and heatmap.
import { button, chip, div, make, span } from "./dom.js";
import { GREYS, NAN_CODE, STRONGEST, cssColour } from "./drawing.js";
import { INPUT } from "./layers.js";
import { digits } from "./numbers.js";

function tile(viewer, name, isHeat) {
  const what = name === INPUT ? "the input" : `${name}: ${isHeat ? "error" : "result"}`;
  const canvas = make("canvas", { role: "img", ariaLabel: what });
  Object.assign(canvas.dataset, { panel: name, layer: isHeat ? "heat" : "picture" });
  const enlarge = button("⤢", "Enlarge, and flip or wipe against another", () => viewer.stage.show([[name, isHeat]]));
  Object.assign(enlarge, { className: "rl-enlarge", ariaLabel: `Enlarge ${what}` });
  return { enlarge, element: div("rl-tile", canvas) };
}

// What a heatmap's colours stand for.
export function rangeOf({ scene, selection, palette }, panel) {
  const ticks = scene.scale.ticks[selection.scale] ?? panel.ticks;
  if (!ticks.length) return div("rl-note", panel.worst && !panel.count && "within rounding");
  const codes = Array.from({ length: STRONGEST - GREYS }, (_, k) => GREYS + 1 + k);
  const colours = [...codes.map((code) => -code).reverse(), ...codes].map((code) => cssColour(palette, code));
  const bar = make("div", { className: "rl-bar", style: `background: linear-gradient(to right, ${colours})` });
  return div("", bar, div("rl-ticks", ...ticks.map((text) => span("", text))));
}

const shownRange = ({ selection }, { ranges }) => `from ${ranges[Number(selection.stretch)].map((end) => digits(end, 3)).join(" to ")}`;

// It lies under the input and the baseline, neither of which has a heatmap.
function legend(viewer) {
  const { scene, selection, palette } = viewer;
  const swatch = (code, text) => span("", make("span", { className: "rl-swatch", style: `background: ${cssColour(palette, code)}` }), text);
  const rounding = make("div", { title: `The darkest grey is an error of ${digits(scene.scale.grey, 3)}` }, swatch(GREYS, "as small as rounding"));
  const inGrey = [rounding, div("", swatch(STRONGEST - 40, "too high"), swatch(40 - STRONGEST, "too low"))];
  const errors = [
    make("b", {}, `Δ = result − ${selection.against}`),
    ...(selection.scale === "bound" ? inGrey : [rangeOf(viewer)]),
    div("", swatch(NAN_CODE, "NaN or inf"), span("", "○ worst pixel")),
    selection.channel < 0 && div("rl-note", "Δ is of the worst channel."),
  ];
  return div("rl-key", ...(scene.panels.length > 1 ? errors : []), div("rl-note", `Input shown ${shownRange(viewer, scene.input)}.`));
}

export function inputColumn(viewer) {
  const { shape, dtype } = viewer.scene.input;
  const picture = tile(viewer, INPUT, false);
  const head = [div("rl-name", "input"), div("rl-ran", shape.slice(2).join("×")), div("rl-titled", div("rl-ran", dtype), picture.enlarge)];
  return div("rl-input", ...head, picture.element, legend(viewer), div("rl-note rl-hints", "Click a pixel to inspect it. Ctrl+wheel zooms."));
}

export function runColumn(viewer, panel) {
  const { scene, selection } = viewer;
  const onclick = () => viewer.details.reveal(`why ${panel.name}`);
  const verdict = Object.assign(chip(panel.verdict, scene.tones[panel.tone]), { title: panel.explanation, onclick });
  const isBase = panel.state === "base";
  const picture = !panel.blank && tile(viewer, panel.name, false);
  const heat = !panel.blank && !isBase && tile(viewer, panel.name, true);
  const upper = picture.element ?? div("rl-tile", div("rl-blank", panel.blank, panel.state === "running" && make("progress")));
  const lower = heat.element ?? div(isBase ? "rl-under-key" : "rl-tile");
  lower.append(div("rl-over rl-zero"));
  if (picture && String(panel.ranges) !== String(scene.input.ranges)) upper.append(div("rl-over", shownRange(viewer, panel)));
  const largest = panel.max && span("", `${selection.interior ? "inner" : "max"} |Δ|`, ...panel.max.split(" ").flatMap((word) => [" ", span("rl-whole-word", word)]));
  const max = button(largest, panel.worst ? "Go to the worst pixel" : "", () => viewer.jump(panel.worst), !panel.worst);
  max.className = "rl-max";
  const link = ([key, title]) => Object.assign(button(title, "", () => viewer.source.open(key)), { className: "rl-link" });
  const causes = div(
    "rl-causes",
    panel.causes && div("", panel.causes),
    ...Object.entries(scene.links?.[panel.name] ?? {}).map(link),
    panel.printed && Object.assign(div("rl-printed", panel.printed), { title: "What it printed", onclick }),
  );
  const name = Object.assign(div("rl-name", ...panel.name.split(/(?<=_)/).flatMap((part) => [part, make("wbr")])), { title: panel.about || panel.name, onclick });
  const range = heat && selection.scale === "bound" ? rangeOf(viewer, panel) : null;
  const foot = div("rl-foot", div("rl-titled", max, heat.enlarge), range, causes, div("rl-probe"));
  const element = div("rl-panel", name, div("rl-ran", panel.ran), div("rl-titled", verdict, picture.enlarge), upper, lower, foot);
  Object.assign(element.dataset, { name: panel.name, state: panel.state, tone: panel.tone });
  return element;
}
