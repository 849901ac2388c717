// In every live view (pictures.py). It hides what stands in for the view, keeps that up to date, and keeps keys in it.
import { connect } from "./kernel.js";
import { findView } from "./notebook.js";

const PICTURE_POLL_INTERVAL = 3000; // milliseconds
const LIFE_INTERVAL = 400; // between looks at whether the kernel is still there
const OFFSETS = { bundle: 2, note: 3 }; // of each trait's output, from the view's first

// After a reload, JupyterLab no longer knows the outputs that the kernel updates. So write to them directly.
function writeOutput(model, trait) {
  const data = model.get(trait);
  const view = findView(model, model.get("mark"));
  if (!view) return;
  const index = view.index + OFFSETS[trait];
  const output = view.cell.outputs.get(index)?.toJSON();
  const isNew = Object.keys(data).some((type) => JSON.stringify(data[type]) !== JSON.stringify(output?.data?.[type]));
  if (isNew && output?.metadata?.resizelab) view.cell.outputs.set(index, { ...output, data });
}

// Whatever a front end wraps its outputs in, they are siblings, and the marked line comes just before the widget.
function outputAround(el, mark) {
  let output = el;
  while (output && !output.previousElementSibling?.querySelector(`[data-mark="${mark}"]`)) output = output.parentElement;
  return output;
}

// The picture and the note. Nothing is hidden until the note is there to show where they end.
function hideStandIns(output, mark) {
  const siblings = [...output.parentElement.children];
  const later = siblings.slice(siblings.indexOf(output) + 1);
  const end = later.findIndex((sibling) => sibling.querySelector(`[data-end="${mark}"]`));
  for (const standIn of later.slice(0, end + 1)) standIn.classList.add("rl-stand-in");
}

// A notebook takes plain keys for commands, such as "d d" to delete the cell.
function keepKey(event, root) {
  const isCommand = event.ctrlKey || event.metaKey;
  const isOurs = !isCommand || (event.target.matches("textarea") && event.key !== "s") || event.key === "Enter";
  root.toggleAttribute("data-lm-suppress-shortcuts", isOurs);
  if (isOurs) root.addEventListener("keydown", (bubbled) => bubbled === event && event.stopPropagation(), { once: true });
}

function render({ model, el }) {
  const kernel = connect(model, PICTURE_POLL_INTERVAL);
  const mark = model.get("mark");
  const root = () => el.closest(".rl-root");
  const notebook = model.widget_manager?.context; // only JupyterLab has this, and `session`
  const session = model.widget_manager?.kernel;
  el.classList.add("rl-unseen");

  let output = null;
  const tidy = () => {
    output = outputAround(el, mark);
    if (!output) return;
    const hasEnded = root().matches(".jupyter-widgets-disconnected") || Boolean(session?.isDisposed);
    const line = output.previousElementSibling;
    line.classList.toggle("rl-stand-in", !hasEnded);
    for (const style of line.querySelectorAll("style")) style.disabled = !hasEnded; // its :has() slows every repaint
    line.classList.toggle("rl-ended", hasEnded);
    root().classList.toggle("rl-ended", hasEnded);
    output.classList.toggle("rl-wide", root().matches(".rl-explorer, .rl-workbench"));
    hideStandIns(output, mark);
    outputs.observe(output.parentElement, { childList: true });
  };
  const outputs = new MutationObserver(tidy);
  new ResizeObserver(tidy).observe(el); // only once it is attached can it find its outputs
  const timer = setInterval(tidy, LIFE_INTERVAL);

  // Ctrl+S is handled here, as a text field of ipywidgets keeps every key from the notebook.
  // A save can come before the outputs have caught up with the last key. So until the next, they are saved as they come.
  let isSaving = false;
  let saved = Promise.resolve();
  const save = () => (saved = saved.then(() => notebook.save()).catch(console.error)); // one at a time
  kernel.listen("pointerdown", () => (isSaving = false));
  kernel.listen("keydown", (event) => {
    isSaving = false;
    if (!root()?.contains(event.target)) return;
    keepKey(event, root());
    isSaving = Boolean(notebook) && event.key === "s" && (event.ctrlKey || event.metaKey);
    if (!isSaving) return;
    event.preventDefault();
    event.stopPropagation();
    save();
  });
  for (const trait of Object.keys(OFFSETS)) {
    model.on(`change:${trait}`, () => {
      writeOutput(model, trait);
      if (isSaving) save();
    });
    setTimeout(() => writeOutput(model, trait));
  }
  return () => {
    clearInterval(timer);
    outputs.disconnect();
    for (const sibling of output?.parentElement?.children ?? []) sibling.classList.remove("rl-stand-in"); // it was closed
    for (const style of output?.previousElementSibling?.querySelectorAll("style") ?? []) style.disabled = false;
    kernel.close();
  };
}

export default { render };
