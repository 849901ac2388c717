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
  if (!ticks.length) return div("rl-note", panel.max && !panel.count && "all within the bound");
  const codes = Array.from({ length: STRONGEST - GREYS }, (_, k) => GREYS + 1 + k);
  const colours = [...codes.map((code) => -code).reverse(), ...codes].map((code) => cssColour(palette, code));
  const bar = make("div", { className: "rl-bar", style: `background: linear-gradient(to right, ${colours})` });
  return div("", bar, div("rl-ticks", ...ticks.map((text) => span("", text))));
}

function legend(viewer) {
  const { scene, selection, palette } = viewer;
  const swatch = (code, text) => div("", make("span", { className: "rl-swatch", style: `background: ${cssColour(palette, code)}` }), text);
  const meanings = [swatch(GREYS, "within rounding"), div("rl-note rl-indented", scene.scale.grey_words), swatch(STRONGEST - 40, "beyond: too high"), swatch(40 - STRONGEST, "beyond: too low")];
  return div(
    "rl-blank",
    div("", `Δ from ${selection.against}`),
    ...(selection.scale === "bound" ? meanings : [make("b", {}, `one ${scene.scales[selection.scale]}`), rangeOf(viewer)]),
    swatch(NAN_CODE, "NaN or inf"),
    div("", "○ the worst pixel"),
    selection.channel < 0 && div("rl-note", "of the worst channel"),
  );
}

const shownRange = ({ selection }, { ranges }) => `from ${ranges[Number(selection.stretch)].map((end) => digits(end, 3)).join(" to ")}`;

export function inputColumn(viewer) {
  const { shape, dtype } = viewer.scene.input;
  const picture = tile(viewer, INPUT, false);
  const hints = [`Shown ${shownRange(viewer, viewer.scene.input)}.`, "Click a pixel to inspect it. Ctrl+wheel zooms, and a drag pans."];
  const below = div("rl-tile rl-key", div("rl-blank rl-note", ...hints.map((words) => div("", words))));
  const head = [div("rl-titled", div("rl-name", "input"), picture.enlarge), div("rl-ran", shape.slice(2).join("×")), div("rl-ran", dtype), div("")];
  return div("rl-input", ...head, picture.element, below);
}

export function runColumn(viewer, panel) {
  const { scene, selection } = viewer;
  const onclick = () => viewer.details.reveal(`why ${panel.name}`);
  const verdict = Object.assign(chip(panel.verdict, scene.tones[panel.tone]), { title: panel.explanation, onclick });
  const isBase = panel.state === "base";
  const picture = !panel.blank && tile(viewer, panel.name, false);
  const heat = !panel.blank && !isBase && tile(viewer, panel.name, true);
  const upper = picture.element ?? div("rl-tile", div("rl-blank", panel.blank, panel.state === "running" && make("progress")));
  const lower = heat.element ?? (isBase && scene.panels.length > 1 ? div("rl-tile rl-key", legend(viewer)) : div("rl-tile"));
  lower.append(div("rl-over rl-zero"));
  if (picture && String(panel.ranges) !== String(scene.input.ranges)) upper.append(div("rl-over", shownRange(viewer, panel)));
  const largest = panel.max && `${selection.interior ? "inner" : "max"} |Δ| ${panel.max}`;
  const max = button(largest, panel.worst ? "Go to the worst pixel" : "", () => viewer.jump(panel.worst), !panel.worst);
  max.className = "rl-max";
  const link = ([key, title]) => Object.assign(button(title, "", () => viewer.source.open(key)), { className: "rl-link" });
  const causes = div(
    "rl-causes",
    panel.causes && div("", panel.causes),
    ...Object.entries(scene.links?.[panel.name] ?? {}).map(link),
    panel.printed && Object.assign(div("rl-printed", panel.printed), { title: "What it printed", onclick }),
  );
  const name = Object.assign(div("rl-name", panel.name), { title: panel.about || panel.name, onclick });
  const range = heat && selection.scale === "bound" ? rangeOf(viewer, panel) : null;
  const title = div("rl-titled", name, picture.enlarge);
  const foot = div("rl-foot", div("rl-titled", max, heat.enlarge), range);
  const element = div("rl-panel", title, div("rl-ran", panel.ran), verdict, causes, upper, lower, foot, div("rl-probe"));
  Object.assign(element.dataset, { name: panel.name, state: panel.state, tone: panel.tone });
  return element;
}
