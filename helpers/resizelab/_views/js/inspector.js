// The inspected pixel in full. Where the source has no `Inspection` of it (inspector.py), it shows the values alone.
import { button, div, make, table } from "./dom.js";

export async function inspect(viewer) {
  const { source, pinned, pinnedInput, parts, scene } = viewer;
  const asked = (viewer.inspected = { taps: [] });
  const valuesAlone = (title, [y, x], values) => {
    const rows = Object.entries(values ?? {}).map(([name, channels]) => [name, ...channels.map(String)]);
    const head = rows[0]?.slice(1).map((_, c) => (rows[0].length > 2 ? `channel ${c}` : "value"));
    return { title: `${title} y ${y}, x ${x}`, lines: head ? [] : ["This page holds no exact value of it."], tables: head ? [[["", ...head], ...rows]] : [] };
  };
  let found = pinnedInput && valuesAlone("Input pixel", pinnedInput, await source.input(...pinnedInput));
  if (pinned) found = (scene.grid && (await source.inspect?.(...pinned))) || valuesAlone("Pixel", pinned, await source.values(...pinned));
  if (asked !== viewer.inspected) return;
  parts.inspector.hidden = !found;
  if (!found) return;
  const parted = ({ title, lines = [], tables = [] }) => [make("b", {}, title), ...lines.map((line) => div("", line)), ...tables.map(table)];
  const measured = div("rl-measured");
  const measure = async (name) => {
    const isWanted = () => asked === viewer.inspected && asked.name === name;
    asked.name = name;
    measured.replaceChildren(`Measuring ${name}…`);
    const answer = await source.taps(name, found.index, isWanted);
    if (!isWanted()) return;
    measured.replaceChildren(...parted(answer));
    asked.taps = answer.taps ?? [];
    viewer.draw();
  };
  const buttons = found.measurable?.map((name) => button(name, "Run it again on other inputs, to see what this element is made of", () => measure(name)));
  parts.inspector.replaceChildren(...parted(found), buttons?.length ? div("rl-tools", "Measure the taps of", ...buttons) : "", measured);
}
