// The zoom and the centre that all panels share. The centre is a share of each axis, so it suits the input too.
import { clamp } from "./numbers.js";

const THINNEST = 12; // screen pixels: an axis too thin to see is stretched

// How the pixels of an image map to an area of the screen. Both are [height, width].
export function mapping(size, area, scales, centre, isSignal) {
  const [toY, toX] = scales.map((scale, k) => (at) => area[k] / 2 + (at - centre[k] * size[k]) * scale);
  const from = (point) => point.map((at, k) => centre[k] * size[k] + (at - area[k] / 2) / scales[k]);
  const [first, last] = [from([0, 0]), from(area)];
  const box = [0, 1].flatMap((k) => [Math.max(0, Math.floor(first[k] + 1e-6)), Math.min(size[k], Math.ceil(last[k] - 1e-6))]);
  const centres = [0, 1].flatMap((k) => [Math.ceil(first[k] - 0.5), Math.floor(last[k] + 0.5)]); // the pixels whose centres are in sight
  return { size, area, scales, centre, isSignal, toY, toX, from, box, centres };
}

export class Camera {
  zoom = 1;
  centre = [0.5, 0.5];

  lookAt(box, [height, width]) {
    const [top, bottom, left, right] = box ?? [0, height, 0, width];
    this.zoom = Math.max(height, width) / Math.max(bottom - top, right - left);
    this.centre = [(top + bottom) / 2 / height, (left + right) / 2 / width];
  }

  frame(size, area, isSignal, fewest = 2) {
    const fitted = isSignal ? area[1] / size[1] : Math.min(area[0] / size[0], area[1] / size[1]);
    const unit = fitted * Math.min(this.zoom, Math.max(1, Math.max(...size) / fewest));
    const scales = [isSignal ? area[0] : Math.max(unit, THINNEST / size[0]), Math.max(unit, THINNEST / size[1])];
    const centre = size.map((n, k) => {
      const half = area[k] / scales[k] / n / 2;
      return half >= 0.5 ? 0.5 : clamp(this.centre[k], half, 1 - half);
    });
    return mapping(size, area, scales, centre, isSignal);
  }

  // `about` is the place that stays where it is.
  zoomBy(factor, size, about = this.centre) {
    const zoom = clamp(this.zoom * factor, 1, Math.max(1, Math.max(...size) / 2));
    this.centre = this.centre.map((centre, k) => about[k] + ((centre - about[k]) * this.zoom) / zoom);
    this.zoom = zoom;
  }

  // By screen pixels.
  pan(frame, moved) {
    this.centre = frame.centre.map((centre, k) => centre + moved[k] / frame.scales[k] / frame.size[k]);
  }
}
