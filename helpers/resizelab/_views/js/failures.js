// The failure map: a grid of buttons, each of which asks the kernel to open its worst case.
function render({ model, el }) {
  const make = (tag, text = "", style = "") => Object.assign(document.createElement(tag), { textContent: text, style });
  const { title, maps, columns, rows, legend, causes } = model.get("layout_data");
  const root = make("div", "", "color:var(--jp-ui-font-color1);font:13px var(--jp-ui-font-family);overflow:auto");
  root.className = "rl-live rl-map";
  const row = make("div", "", "display:flex;flex-wrap:wrap;gap:8px 24px;margin:6px 0");
  const paint = (element, { fill, ink }) => Object.assign(element.style, { background: fill, color: ink });
  for (const { runner, cells } of maps) {
    const grid = make("div", "", `display:grid;grid-template-columns:repeat(${columns.length + 1},auto);gap:1px;font-size:11px`);
    rows.forEach((label, y) => {
      grid.append(make("div", label, "text-align:right;padding-right:4px;align-self:center;white-space:nowrap"));
      cells[y].forEach((cell) => {
        const button = make("button", cell?.mark ?? "", "min-width:19px;height:19px;border:0;padding:0;font:inherit;background:none");
        if (cell) {
          paint(Object.assign(button, { title: cell.title, onclick: () => model.send({ row: cell.row }) }), cell);
          button.style.cursor = "pointer";
        }
        grid.append(Object.assign(button, { disabled: !cell }));
      });
    });
    const upright = columns.some((label) => label.length > 2) ? "writing-mode:vertical-rl;text-orientation:sideways;" : "";
    grid.append(make("div"), ...columns.map((label) => make("div", label, `${upright}justify-self:center;padding-top:2px`)));
    const block = make("div");
    block.append(make("b", runner), grid);
    row.append(block);
  }
  const keys = legend.map((key) => Object.assign(make("span", `${key.mark} ${key.words}`, "padding:1px 6px;margin-right:6px;border-radius:4px"), { key }));
  keys.forEach((element) => paint(element, element.key));
  root.append(make("div", `${title} Click a cell to open its case.`), row, ...keys);
  root.append(...causes.map((line) => make("div", line, "margin-top:5px")));
  el.append(root);
}

export default { render };
