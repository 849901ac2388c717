// The workbench as a widget, with the kernel as its source.
import { Bench } from "./bench.js";
import { markStale } from "../../../_views/js/dom.js";
import { connect, follow } from "../../../_views/js/kernel.js";
import { findView, notebookOf } from "../../../_views/js/notebook.js";

function render({ model, el }) {
  const kernel = connect(model);
  const texts = {}; // of each op that the editor has held
  let [cell, edits] = [null, {}];
  // Edits go into the cell's metadata as they are typed, so they outlast the kernel and the cell's outputs.
  // Each is under the key of the workbench that made it, and any other workbench in that cell offers it back.
  const keyOf = (op) => `${model.get("key")} ${op}`;
  const withEdits = (change) => {
    cell ??= findView(model, el.closest(".jp-OutputArea")?.querySelector(".rl-dead")?.dataset.mark)?.cell;
    const holder = cell ?? notebookOf(model);
    edits = { ...(holder ? holder.getMetadata("resizelab") : edits) };
    change?.();
    holder?.setMetadata("resizelab", Object.keys(edits).length ? edits : undefined);
    bench.offer(Object.keys(edits).findLast((key) => key !== keyOf(edits[key].op) && edits[key].source !== bench.editor.text));
  };
  const keep = (key = keyOf(bench.listing.op)) => {
    const [{ op, opening, torchs, controls }, source] = [bench.listing, bench.editor.text];
    texts[op] = source;
    delete edits[key];
    if (source !== torchs && (source !== opening || key !== keyOf(op))) edits[key] = { op, source, controls };
  };
  const text = () => ({ op: bench.listing?.op, source: bench.editor.text });
  const show = (listing) => {
    const isOtherOp = listing.op !== bench.listing?.op;
    bench.showListing(listing, isOtherOp ? (texts[listing.op] ?? listing.source) : bench.editor.text);
    if (isOtherOp) list();
  };
  const list = () => {
    if (bench.listing) withEdits(keep);
    return kernel.ask("listing", text).then(show);
  };
  // An edit that it replaces is offered in its place.
  const restore = async (key) => {
    const { op, source, controls } = edits[key];
    if (op !== bench.listing.op) show(await kernel.ask("controls", () => ({ controls })));
    withEdits(() => keep(key));
    bench.replaceAndRun(source);
  };
  const bench = new Bench(el, {
    edited: list,
    restore,
    discard: (key) => withEdits(() => delete edits[key]),
    setAside: () => withEdits(() => keep(`${keyOf(bench.listing.op)} reset`)),
    undoReset: (key = `${keyOf(bench.listing.op)} reset`) => edits[key] && restore(key),
    run: (compiles) => kernel.ask("run", () => ({ ...text(), compiles })),
    pixel: (place) => kernel.ask("pixel", () => ({ place })),
    step: (statement) => kernel.ask("step", () => ({ statement })),
  });
  // The workbench gets a key before the notebook does. After a click in it, the notebook may focus the cell around it.
  let wasClicked = false;
  const isInside = ({ target }) => el.closest(".rl-workbench")?.contains(target);
  kernel.listen("pointerdown", (event) => (wasClicked = isInside(event)));
  kernel.listen("keydown", (event) => {
    wasClicked &&= event.target.contains(el) || isInside(event);
    if (wasClicked || isInside(event)) bench.onKey(event);
  });
  new ResizeObserver(() => withEdits()).observe(el); // only once it is attached can it find its cell
  follow(model, {
    call: list,
    stale: (isStale) => markStale(bench.root, isStale),
    message: (message) => (bench.parts.message.textContent = message),
    report: (report) => report.panel && bench.showReport(report),
  });
  return kernel.close;
}

export default { render };
