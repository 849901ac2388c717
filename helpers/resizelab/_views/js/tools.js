// The row of tools above the panels.
import { button, copyButton, labelled, make, menu, span } from "./dom.js";
import { clamp } from "./numbers.js";

export function toolsFor(viewer) {
  const { scene, selection } = viewer;
  const tool = (text, key, control) => labelled(text, Object.assign(control, { disabled: Boolean(scene.fixed?.includes(key)) }));
  const choice = (text, key, options) => tool(text, key, menu(text, options, selection[key], (value) => viewer.select({ [key]: value })));
  const counter = (key, count) => {
    const input = make("input", { type: "number", min: 0, max: count - 1, value: selection[key], ariaLabel: key });
    input.onchange = () => viewer.select({ [key]: clamp(Math.round(Number(input.value)) || 0, 0, count - 1) });
    return count > 1 && tool(key, key, input);
  };
  const toggle = (text, key, title) => {
    const box = make("input", { type: "checkbox", checked: selection[key], ariaLabel: text });
    box.onchange = () => viewer.select({ [key]: box.checked });
    return Object.assign(tool(text, key, box), { title });
  };
  const [batch, channels, depth] = scene.shape;
  const names = scene.panels.filter((panel) => !panel.blank).map((panel) => [panel.name, panel.name]);
  const letters = [..."RGBA".slice(0, channels)].map((letter, c) => [c, `${c} (${letter})`]);
  const isColour = scene.shape.length > 3 && (channels === 3 || channels === 4);
  const [natural, own] = scene.input.ranges.map(([black, white]) => white - black);
  const zooms = [["−", "Zoom out", 0.5], ["+", "Zoom in", 2], ["Fit", "Show everything", 0]];
  return [
    scene.has_grad && choice("look at", "of", [["output", "output"], ["grad", "gradient"]]),
    choice("against", "against", names),
    choice("heatmap", "scale", Object.entries(scene.scales)),
    counter("batch", batch),
    isColour ? choice("channel", "channel", [[-1, "all"], ...letters]) : counter("channel", channels),
    scene.shape.length === 5 && counter("depth", depth),
    toggle("no border", "interior", "Leave out the outputs whose filter touches the border"),
    own < 0.75 * natural && toggle("stretch", "stretch", "Show the input's least value as black, and its greatest as white"),
    span("rl-buttons", ...zooms.map(([text, title, factor]) => button(text, title, () => viewer.zoomBy(factor)))),
    button("Worst pixel", "Go to the gravest error of any panel", () => viewer.jump(viewer.scene.worst), !scene.worst),
    scene.python && copyButton("Copy as Python", () => viewer.scene.python, () => viewer.details.reveal("python")),
  ];
}
