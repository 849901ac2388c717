// The failure map: a grid of buttons, each of which asks the kernel to open its worst case.
import { chip, div, make } from "./dom.js";

function render({ model, el }) {
  const { title, maps, columns, rows, legend, causes, tones } = model.get("layout_data");
  const cellButton = (cell) => {
    const [mark, tone, tip = "", row] = cell ?? [];
    const element = make("button", { disabled: !cell, title: tip }, mark);
    [element.style.background, element.style.color] = tones[tone] ?? ["none", ""];
    element.onclick = () => {
      for (const other of el.querySelectorAll("[aria-pressed]")) other.ariaPressed = null;
      element.ariaPressed = "true";
      model.send({ row });
    };
    return element;
  };
  const columnClass = columns.some((label) => label.length > 2) ? "rl-column rl-upright" : "rl-column";
  const blocks = Object.entries(maps).map(([runner, cells]) => {
    const lines = rows.flatMap((label, y) => [div("rl-row", label), ...cells[y].map(cellButton)]);
    const grid = div("rl-cells", ...lines, div(""), ...columns.map((label) => div(columnClass, label)));
    grid.style.gridTemplateColumns = `repeat(${columns.length + 1}, auto)`;
    return div("", make("b", {}, runner), grid);
  });
  const keys = div("rl-tools", ...Object.entries(legend).map(([words, tone]) => chip(words, tones[tone])));
  const lead = div("", `${title} Click a cell to open its case.`);
  el.append(div("rl rl-map", lead, div("rl-maps", ...blocks), keys, ...causes.map((line) => div("", line))));
}

export default { render };
