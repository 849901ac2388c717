// The inspected pixel in full. Where the source has no `Inspection` of it (inspector.py), it shows the values alone.
import { button, div, make, replaceKeepingFocus, table } from "./dom.js";

const ASK_AGAIN = 200; // milliseconds, while the kernel measures

function valuesAlone(title, [y, x], values) {
  const rows = Object.entries(values ?? {}).map(([name, channels]) => [name || "input", ...channels.map(String)]);
  const head = rows[0]?.slice(1).map((_, c, all) => (all.length > 1 ? `channel ${c}` : "value"));
  return { title: `${title} y ${y}, x ${x}`, ...(head ? { tables: [[["", ...head], ...rows]] } : { lines: ["This page holds no exact value of it."] }) };
}

const parted = ({ title, lines = [], tables = [] }) => [make("b", {}, title), ...lines.map((line) => div("", line)), ...tables.map(table)];

// `viewer.measuring` names the run whose taps are measured too.
export async function inspect(viewer) {
  const { source, pinned, pinnedInput, parts, measuring } = viewer;
  const { progress } = parts;
  const asked = Symbol();
  viewer.asked = asked;
  let found = pinnedInput && valuesAlone("Input pixel", pinnedInput, await source.input(...pinnedInput));
  if (pinned) found = (await source.inspect?.(...pinned, measuring)) || valuesAlone("Pixel", pinned, await source.values(...pinned));
  if (asked !== viewer.asked) return;
  const calls = found?.measured?.calls; // while the kernel measures
  if (calls !== undefined) setTimeout(() => asked === viewer.asked && inspect(viewer), ASK_AGAIN);
  progress.textContent = calls ? `Measuring ${measuring}: call ${calls}` : `Measuring ${measuring}…`;
  if (calls) found.measured.calls = 0; // only those words change, so that a click on Cancel is not lost
  if (JSON.stringify(found) === JSON.stringify(viewer.inspected)) return;
  const hadTaps = viewer.inspected?.measured?.taps;
  viewer.inspected = found;
  parts.inspector.hidden = !found;
  if (hadTaps || found?.measured?.taps) viewer.select({}); // the input's tile follows them
  else viewer.draw();
  if (!found) return;
  const choose = (name) => inspect(Object.assign(viewer, { measuring: name === measuring ? null : name }));
  const buttons = found.measurable?.map((name) => Object.assign(button(name, "", () => choose(name)), { ariaPressed: name === measuring }));
  const tools = buttons?.length && div("rl-tools", "Measure the taps of", ...buttons);
  const waiting = calls !== undefined && div("rl-tools", make("progress"), progress, button("Cancel", "", () => choose(null)));
  replaceKeepingFocus(parts.inspector, [...parted(found), tools, waiting || (found.measured && div("rl-measured", ...parted(found.measured)))]);
}
