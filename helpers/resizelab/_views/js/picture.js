// In every live view (pictures.py). It hides what stands in for the view, keeps that up to date, and keeps keys in it.
import { make } from "./dom.js";
import { connect, follow } from "./kernel.js";
import { findView } from "./notebook.js";

const PICTURE_POLL_INTERVAL = 3000; // milliseconds

// After a reload, JupyterLab no longer knows the outputs that the kernel updates. So write to them directly.
function writeOutput(model, trait, offset) {
  const [data, view] = [model.get(trait), findView(model, model.get("mark"))];
  const output = view?.cell.outputs.get(view.index + offset)?.toJSON();
  const isNew = Object.keys(data).some((type) => JSON.stringify(data[type]) !== JSON.stringify(output?.data?.[type]));
  if (isNew && output?.metadata?.resizelab) view.cell.outputs.set(view.index + offset, { ...output, data });
}

// A notebook takes plain keys for commands, such as "d d" to delete the cell. Saving still works everywhere.
function keepKey(event, root) {
  if (!root?.contains(event.target)) return;
  const isCommand = event.ctrlKey || event.metaKey;
  const isOurs = !isCommand || (event.target.matches("textarea") && event.key !== "s") || event.key === "Enter";
  root.toggleAttribute("data-lm-suppress-shortcuts", isOurs);
  if (isOurs) root.addEventListener("keydown", (bubbled) => bubbled === event && event.stopPropagation(), { once: true });
}

function render({ model, el }) {
  const kernel = connect(model, PICTURE_POLL_INTERVAL);
  const [marked, picture, output] = [`[data-mark="${model.get("mark")}"]`, `img[src$="${model.get("mark")}"]`, ".jp-OutputArea-child"];
  const whileConnected = `${output}:has(${marked}):not(:has(+ * .jupyter-widgets-disconnected))`;
  const hidden = [`${marked}:not(${output} *)`, whileConnected, picture, `${output}:has(${picture}, p${marked}) + *`];
  el.append(make("style", {}, `${hidden} { display: none !important; }`));
  kernel.listen("keydown", (event) => keepKey(event, el.closest(".rl-root")));
  for (const [trait, offset] of Object.entries({ bundle: 2, note: 3 })) {
    model.on(`change:${trait}`, () => writeOutput(model, trait, offset));
    setTimeout(() => writeOutput(model, trait, offset));
  }
  follow(model, { reveal: (count) => count && setTimeout(() => el.closest(".rl-root")?.scrollIntoView({ block: "start" }), 200) });
  return kernel.close;
}

export default { render };
