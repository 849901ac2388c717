// The failure map: a grid of buttons, each of which asks the kernel to open its worst case.
import { button, chip, div, make } from "../../../_views/js/dom.js";

function banner(words, [background, color]) {
  const element = div("", words);
  Object.assign(element.style, { background, color, padding: "6px 10px", borderRadius: "4px", fontWeight: "bold" });
  return element;
}

function render({ model, el }) {
  const { headline, title, maps, columns, rows, legend, notes, tones } = model.get("layout_data");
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
    // A report's map is tall, so its labels go where the eye starts.
    const grid = div("rl-cells", ...(headline ? [...labels, ...lines] : [...lines, ...labels]));
    grid.style.gridTemplateColumns = `repeat(${columns.length + 1}, auto)`;
    return div("", make("b", {}, runner), grid);
  });
  const keys = div("rl-tools", ...Object.entries(legend).map(([words, tone]) => chip(words, tones[tone])));
  const lead = div("", `${title} Click a cell to open its case.`);
  const paragraphs = notes.map(([words, heading, row]) => {
    const opener = row !== null && button("Open in the explorer", "", () => model.send({ row }));
    const note = div("", heading && div("", make("b", {}, heading)), div("", words), opener);
    Object.assign(note.style, { whiteSpace: "pre-wrap", overflowWrap: "anywhere", marginBottom: heading && "10px" });
    return note;
  });
  const words = div("", ...paragraphs, keys, lead);
  words.style.flex = "1 1 320px";
  el.append(div("rl rl-map", headline && banner(headline[0], tones[headline[1]]), div("rl-maps", ...blocks, words)));
}

export default { render };
