// Mouse, touch and keyboard on the panels.
import { INPUT } from "./layers.js";
import { clamp } from "./numbers.js";

const CLICK = 3; // screen pixels that a pointer may move and still click
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

// `nameAt` gives the name of the panel that the canvas shows at a point.
export function listenToPointers(canvas, viewer, nameAt) {
  const pointers = new Map();
  let hasMoved = false;
  const pointOf = ({ clientY, clientX }) => {
    const { top, left } = canvas.getBoundingClientRect();
    return [clientY - top, clientX - left];
  };
  const frameAt = (point) => viewer.frame(nameAt(point));
  const shareAt = (point) => frameAt(point).from(point).map((at, k) => at / frameAt(point).size[k]);
  // The pixel of a result and that of the input. At most one of them is there.
  const pixelsAt = (point) => {
    const pixel = shareAt(point).every((share) => share >= 0 && share < 1) ? frameAt(point).from(point).map(Math.floor) : null;
    return nameAt(point) === INPUT ? [null, pixel] : [pixel, null];
  };
  canvas.onpointerdown = (event) => {
    hasMoved = pointers.size > 0;
    pointers.set(event.pointerId, pointOf(event));
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const [before, now] = [pointers.get(event.pointerId), pointOf(event)];
    if (!before) return viewer.hoverAt(pixelsAt(now)[0]);
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (!(hasMoved ||= apart(before, now) > CLICK)) return;
    pointers.set(event.pointerId, now);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) return viewer.zoomBy(apart(now, other) / (apart(before, other) || 1), shareAt(other));
    viewer.camera.pan(frameAt(now), [before[0] - now[0], before[1] - now[1]]);
    viewer.select({});
  };
  canvas.onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && !hasMoved) viewer.pin(...pixelsAt(pointOf(event)));
  };
  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointerleave = () => viewer.hoverAt(null);
  canvas.ondblclick = () => viewer.zoomBy(0);
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    viewer.zoomBy(2 ** clamp(-event.deltaY / 100, -1, 1), shareAt(pointOf(event)));
  };
  // One finger scrolls the page, unless the view is zoomed in. Two always pinch.
  canvas.addEventListener("touchmove", (event) => event.touches.length > 1 && event.preventDefault(), { passive: false });
}

export function listenToKeys(element, viewer) {
  element.tabIndex = 0;
  element.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !viewer.scene) return;
    const [move, frame, { stage }] = [ARROWS[event.key], viewer.frame(), viewer];
    if (stage.isOpen && event.key.toLowerCase() === "f") {
      stage.flip();
    } else if (stage.isOpen && event.key === "Escape") {
      stage.show([]);
    } else if (event.target.matches("select, input")) {
      return; // a menu or a slider has its own use for the other keys
    } else if (move && event.shiftKey) {
      viewer.camera.pan(frame, move.map((sign, k) => (sign * frame.area[k]) / 4));
      viewer.select({});
    } else if (move) {
      const middle = frame.centre.map((share, k) => Math.floor(share * frame.size[k]));
      viewer.pin(viewer.pinned?.map((i, k) => clamp(i + move[k], 0, frame.size[k] - 1)) ?? middle);
    } else if ("+=-0".includes(event.key)) {
      viewer.zoomBy({ "-": 0.5, 0: 0 }[event.key] ?? 2);
    } else {
      return;
    }
    event.preventDefault();
  };
}
