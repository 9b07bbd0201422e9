import type { Rect } from "./types";

const LEAST_SCALE = 0.01;
const MOST_SCALE = 4;

export interface Pose {
  x: number;
  y: number;
  scale: number;
}

export function overlaps(a: Rect, b: Rect): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

/** Which part of the scene the window shows. A pose is the scene's point at the top left corner. */
export class Camera {
  pose: Pose = { x: 0, y: 0, scale: 1 };
  scene = { width: 0, height: 0 };
  private flight = 0;

  constructor(
    private readonly window: Element,
    private readonly onMove: () => void,
  ) {}

  /** The part in view, with a margin of that share of its size. */
  view(margin = 0): Rect {
    const { x, y, scale } = this.pose;
    const width = this.window.clientWidth / scale;
    const height = this.window.clientHeight / scale;
    const grown = 1 + 2 * margin;
    return {
      x: x - width * margin,
      y: y - height * margin,
      width: width * grown,
      height: height * grown,
    };
  }

  toScene(event: { clientX: number; clientY: number }): { x: number; y: number } {
    const { left, top } = this.window.getBoundingClientRect();
    const { x, y, scale } = this.pose;
    return { x: x + (event.clientX - left) / scale, y: y + (event.clientY - top) / scale };
  }

  jump(pose: Pose): void {
    cancelAnimationFrame(this.flight);
    this.place(pose);
  }

  pan(right: number, down: number): void {
    const { x, y, scale } = this.pose;
    this.jump({ x: x + right / scale, y: y + down / scale, scale });
  }

  /** Keeps `about` where it is; by default the middle of the window. */
  zoomed(factor: number, about?: { x: number; y: number }): Pose {
    const view = this.view();
    const { x, y } = about ?? { x: view.x + view.width / 2, y: view.y + view.height / 2 };
    const scale = Math.min(Math.max(this.pose.scale * factor, LEAST_SCALE), MOST_SCALE);
    const shrink = this.pose.scale / scale;
    return { x: x - (x - view.x) * shrink, y: y - (y - view.y) * shrink, scale };
  }

  centred(x: number, y: number, scale: number): Pose {
    const { clientWidth, clientHeight } = this.window;
    return { x: x - clientWidth / 2 / scale, y: y - clientHeight / 2 / scale, scale };
  }

  /** The largest scale, up to life size, at which all of that is in view. */
  scaleFor(width: number, height: number): number {
    const { clientWidth, clientHeight } = this.window;
    return Math.max(
      Math.min(clientWidth / (width + 20), clientHeight / (height + 20), 1),
      LEAST_SCALE,
    );
  }

  fly(to: Pose): void {
    if (matchMedia("(prefers-reduced-motion)").matches) return this.jump(to);
    cancelAnimationFrame(this.flight);
    const from = this.pose;
    const start = performance.now();
    const step = (): void => {
      const done = 1 - (1 - Math.min((performance.now() - start) / 180, 1)) ** 3;
      const mix = (a: number, b: number): number => a + (b - a) * done;
      this.place({
        x: mix(from.x, to.x),
        y: mix(from.y, to.y),
        scale: 1 / mix(1 / from.scale, 1 / to.scale),
      });
      if (done < 1) this.flight = requestAnimationFrame(step);
    };
    step();
  }

  // Some of the scene always stays in view.
  private place({ x, y, scale }: Pose): void {
    const within = (start: number, size: number, extent: number): number =>
      Math.min(Math.max(start, (80 - size) / scale), extent - 80 / scale);
    this.pose = {
      x: within(x, this.window.clientWidth, this.scene.width),
      y: within(y, this.window.clientHeight, this.scene.height),
      scale,
    };
    this.onMove();
  }
}
