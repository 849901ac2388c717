import { Viewer } from "./viewer.js";
import { typedWindow } from "./window.js";
// The kernel. One question of each kind is in flight, and only the newest waits behind it.
function render({ model, el }) {
  const [lanes, client] = [{}, Math.random()];
  let [serial, scene, changes] = [0, null, {}];
  const pump = (kind) => {
    const lane = lanes[kind];
    if (!lane.next || (lane.sent && Date.now() - lane.sent.time < 5000)) return;
    [lane.sent, lane.next] = [{ ...lane.next, time: Date.now(), id: `${client} ${serial++}` }, null];
    model.send({ kind, id: lane.sent.id, ...lane.sent.question() });
  };
  const ask = (kind, question) =>
    new Promise((resolve) => {
      (lanes[kind] ??= {}).next = { question, resolve };
      pump(kind);
    });
  const answered = ({ kind, id, answer }, buffers) => {
    const lane = lanes[kind];
    if (lane?.sent?.id !== id) return;
    const numbers = (name, k) => [name, new Float64Array(copyOf(buffers[k]))];
    lane.sent.resolve(kind === "values" && answer ? Object.fromEntries(answer.map(numbers)) : answer);
    lane.sent = null;
    pump(kind);
  };
  // A question about a pixel must not overtake the selection that it is about.
  let selected = Promise.resolve();
  const about = (kind) => (y, x) => (lanes.select?.next ? selected : Promise.resolve()).then(() => ask(kind, () => ({ y, x })));
  const viewer = new Viewer(el, {
    select(more, side) {
      Object.assign(changes, more);
      selected = ask("select", () => [{ changes, side }, (changes = {})][0]);
    },
    values: about("values"),
    inspect: about("inspect"),
  });
  viewer.root.classList.add("rl-live");
  const update = () => {
    const frame = model.get("frame");
    viewer.root.classList.toggle("rl-stale", model.get("stale"));
    if (!frame.selection || frame === viewer.frame) return;
    if (model.get("scene").version !== scene?.version) scene = model.get("scene");
    viewer.frame = frame;
    viewer.show(scene, frame.selection, typedWindow(frame.window, scene.shape.length === 3, copyOf));
  };
  model.on("change:frame", update);
  model.on("change:stale", update);
  model.on("msg:custom", answered);
  update();
  return () => viewer.close();
}

export default { render };
