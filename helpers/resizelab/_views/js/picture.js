// In every live view (pictures.py). It hides the saved picture, keeps that up to date, and keeps keys in the widget.
import { make } from "./dom.js";
import { connect } from "./kernel.js";

const WIDGET = "application/vnd.jupyter.widget-view+json";
const PICTURE_POLL_INTERVAL = 3000; // milliseconds

// After a reload, JupyterLab no longer knows the output that the kernel updates. So write the picture there directly.
function writeToNotebook(model) {
  const [bundle, cells] = [model.get("bundle"), model.widget_manager?.context?.model?.cells];
  if (!bundle["image/png"] || !cells) return;
  for (const { outputs } of cells) {
    for (let k = 1; k < (outputs?.length ?? 0); k++) {
      const png = outputs.get(k).data["image/png"];
      const isOurs = outputs.get(k - 1).data[WIDGET] && png?.slice(0, 100).includes(model.get("mark"));
      if (isOurs && png !== bundle["image/png"]) outputs.set(k, { ...outputs.get(k).toJSON(), data: { ...bundle } });
    }
  }
}

// A notebook takes plain keys for commands, such as "d d" to delete the cell. Saving still works everywhere.
function keepKey(event, root) {
  const isCommand = event.ctrlKey || event.metaKey;
  const isOurs = !isCommand || (event.target.matches("textarea") && event.key !== "s") || event.key === "Enter";
  root.toggleAttribute("data-lm-suppress-shortcuts", isOurs);
  if (isOurs) root.addEventListener("keydown", (bubbled) => bubbled === event && event.stopPropagation(), { once: true });
}

function render({ model, el }) {
  const [kernel, abort] = [connect(model, PICTURE_POLL_INTERVAL), new AbortController()];
  el.append(make("style", {}, `img[src*="${model.get("mark")}"] { display: none !important; }`));
  const onKey = (event) => el.closest(".rl-root")?.contains(event.target) && keepKey(event, el.closest(".rl-root"));
  window.addEventListener("keydown", onKey, { capture: true, signal: abort.signal });
  model.on("change:bundle", () => writeToNotebook(model));
  setTimeout(() => writeToNotebook(model));
  return () => {
    kernel.close();
    abort.abort();
  };
}

export default { render };
