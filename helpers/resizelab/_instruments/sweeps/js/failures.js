// The failure map: a grid of buttons, each of which asks the kernel to open its worst case.
import { chip, div, make } from "../../../_views/js/dom.js";

function render({ model, el }) {
  const { title, maps, columns, rows, legend, notes, tones } = model.get("layout_data");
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
    const labels = [div(""), ...columns.map((label) => div(columnClass, label))];
    const grid = div("rl-cells", ...lines, ...labels);
    grid.style.gridTemplateColumns = `repeat(${columns.length + 1}, auto)`;
    return div("", make("b", {}, runner), grid);
  });
  const keys = div("rl-tools", ...Object.entries(legend).map(([words, tone]) => chip(words, tones[tone])));
  const lead = div("", `${title} Click a cell to open its case.`);
  const words = div("", ...notes.map((note) => div("", note)), keys, lead);
  words.style.flex = "1 1 320px";
  el.append(div("rl rl-map", div("rl-maps", ...blocks, words)));
}

export default { render };
