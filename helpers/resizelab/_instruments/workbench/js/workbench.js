// The workbench as a widget, with the kernel as its source.
import { markStale } from "../../../_views/js/dom.js";
import { connect, follow } from "../../../_views/js/kernel.js";
import { Bench } from "./bench.js";
import { KeptEdits, firstChange } from "./kept.js";

function render({ model, el }) {
  const kernel = connect(model);
  const kept = new KeptEdits(model, el);
  const texts = {}; // of each op that the editor has held
  let lastReset = null; // the key of the edit that it set aside

  // The text in the editor has one key, and is replaced as it is typed. One that is set aside gets a key of its own.
  const workingKey = () => `${model.get("key")} ${bench.listing.op}`;
  const present = () => {
    const { op, torchs, controls } = bench.listing;
    const source = bench.editor.text;
    return source === torchs ? null : { op, source, controls, line: firstChange(torchs, source) };
  };
  const offer = () => {
    if (!bench.listing) return;
    const others = Object.entries(kept.all).filter(([, { source }]) => source !== bench.editor.text);
    const lineOf = ({ op, source, line }) => line ?? (op === bench.listing.op ? firstChange(bench.listing.torchs, source) : "");
    bench.offer(others.reverse().map(([key, edit]) => ({ key, mode: edit.controls.mode, line: lineOf(edit) })));
  };
  const keep = () => {
    texts[bench.listing.op] = bench.editor.text;
    kept.put(workingKey(), bench.editor.text === bench.listing.opening ? null : present());
    offer();
  };
  const setAside = () => {
    const key = `${workingKey()} aside ${Date.now()}`;
    if (present()) kept.putAside(key, present());
    return key;
  };

  const text = () => ({ op: bench.listing?.op, source: bench.editor.text });
  const show = (listing) => {
    const isOtherOp = listing.op !== bench.listing?.op;
    bench.showListing(listing, isOtherOp ? (texts[listing.op] ?? listing.source) : bench.editor.text);
    if (isOtherOp) list();
    else keep(); // with the controls as they are now
  };
  const list = () => {
    if (bench.listing) keep();
    return kernel.ask("listing", text).then(show);
  };
  const takeControls = async (controls) => show(await kernel.ask("controls", () => ({ controls })));
  // An edit that it replaces is offered in its place.
  const restore = async (key) => {
    if (!kept.all[key]) return; // it was asked for twice
    const { op, source, controls } = kept.all[key];
    const before = bench.listing.controls;
    const wasOtherOp = op !== bench.listing.op;
    if (!wasOtherOp) setAside(); // with the controls that it has now
    await takeControls(controls);
    if (op !== bench.listing.op) await takeControls({ ...before, mode: controls.mode }); // its image may be gone
    if (wasOtherOp && bench.editor.text !== source) setAside();
    bench.replaceAndRun(source);
    if (key !== workingKey()) kept.put(key, null);
    offer();
  };
  const bench = new Bench(el, {
    edited: list,
    restore,
    setAside,
    discard(key) {
      kept.put(key, null);
      offer();
    },
    reset() {
      lastReset = setAside();
      bench.replaceAndRun(bench.listing.torchs);
    },
    undoReset: () => kept.all[lastReset]?.op === bench.listing.op && restore(lastReset),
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
  new ResizeObserver(offer).observe(el); // only once it is attached can it find its cell
  follow(model, {
    call: list,
    stale: (isStale) => markStale(bench.root, isStale),
    message: (message) => (bench.parts.message.textContent = message),
    report: (report) => report.panel && bench.showReport(report),
  });
  return kernel.close;
}

export default { render };
