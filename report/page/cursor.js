// Reads and zooms a chart by mouse, touch and keyboard. One target at a time has a tooltip.
import { leastIndex } from "d3";
import { createBlock, createElement } from "./dom.js";

/**
 * @typedef {[left: number, top: number, right: number, bottom: number]} Box in the plot's pixels
 * @typedef {object} Target
 * @property {Box} box
 * @property {() => string[]} getLines the tooltip's text
 * @property {() => void} [activate] called on a click or Enter
 * @typedef {{apply: (value: number) => number, invert: (pixel: number) => number}} Scale
 * @typedef {{width: number, height: number, scales: Scale[], targets: Target[]}} Layout
 */

const MAX_HOVER_PIXELS = 40;
const MIN_DRAG_PIXELS = 8;
const TOOLTIP_GAP_PIXELS = 12;
/** @type {Record<string, number[]>} */
const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};

/**
 * @param {Box} box
 * @param {number[]} point
 */
const computeDistance = ([left, top, right, bottom], [x, y]) =>
  Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));

/** @param {Box} box */
const computeCentre = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];

export class Cursor {
  /** @type {Layout} */
  layout = { width: 1, height: 1, scales: [], targets: [] };
  index = -1;
  /** @type {number[] | null} */
  dragStart = null;
  marker = createElement("div", { className: "marker", hidden: true });
  selection = createElement("div", { className: "selection", hidden: true });
  tooltip = createElement("div", { className: "tooltip", role: "status" });

  /**
   * @param {HTMLElement} frame contains the plot, at its size
   * @param {import("./zoom.js").Zoom} [zoom]
   * @param {Record<string, () => void>} [keyCommands] by KeyboardEvent.key
   */
  constructor(frame, zoom, keyCommands) {
    this.frame = frame;
    this.zoom = zoom;
    this.keyCommands = keyCommands;
    frame.append(this.marker, this.selection, this.tooltip);
    frame.addEventListener("pointerdown", (event) => this.onPointerDown(event));
    frame.addEventListener("pointermove", (event) => this.onPointerMove(event));
    frame.addEventListener("pointerup", (event) => this.onPointerUp(event));
    frame.addEventListener("pointercancel", () => this.endDrag());
    frame.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.select(-1);
    });
    frame.addEventListener("blur", () => this.select(-1));
    frame.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.handleKey(event))
        event.preventDefault();
    });
  }

  /** @param {Layout} layout */
  setLayout(layout) {
    this.layout = layout;
    this.select(-1);
  }

  /**
   * @param {HTMLElement} overlay
   * @param {Box} box
   */
  positionOverlay(overlay, [left, top, right, bottom]) {
    const { width, height } = this.layout;
    overlay.hidden = false;
    overlay.style.inset = [top / height, 1 - right / width, 1 - bottom / height, left / width]
      .map((fraction) => `${100 * fraction}%`)
      .join(" ");
  }

  /** @param {number} index of a target, or -1 for none */
  select(index) {
    const target = this.layout.targets[index];
    this.index = target ? index : -1;
    this.marker.hidden = true;
    this.tooltip.replaceChildren(...(target?.getLines() ?? []).map((line) => createBlock(line)));
    if (!target) return;
    this.positionOverlay(this.marker, target.box);
    this.positionTooltip();
  }

  /** Puts the tooltip beside the marker, or else below it, and inside the viewport. */
  positionTooltip() {
    const { style } = this.tooltip;
    style.left = "0";
    const [frame, marker, { width, height }] = [this.frame, this.marker, this.tooltip].map(
      (element) => element.getBoundingClientRect(),
    );
    const sideLeft = [
      marker.right + TOOLTIP_GAP_PIXELS,
      marker.left - TOOLTIP_GAP_PIXELS - width,
    ].find((left) => left >= frame.left && left + width <= frame.right);
    const top = sideLeft == null ? marker.bottom + TOOLTIP_GAP_PIXELS : marker.top;
    style.left = `${(sideLeft ?? Math.min(marker.left, frame.right - width)) - frame.left}px`;
    style.top = `${Math.max(0, Math.min(top, innerHeight - height)) - frame.top}px`;
  }

  /** @param {number[]} point */
  selectNearest(point, maxDistance = MAX_HOVER_PIXELS) {
    const distances = this.layout.targets.map(({ box }) => computeDistance(box, point));
    const index = leastIndex(distances) ?? -1;
    this.select(distances[index] <= maxDistance ? index : -1);
  }

  /** @param {PointerEvent} event */
  getPoint({ clientX, clientY }) {
    const { left, top, width } = this.frame.getBoundingClientRect();
    return [clientX - left, clientY - top].map((pixels) => (pixels * this.layout.width) / width);
  }

  /**
   * Returns the dragged box, or null below MIN_DRAG_PIXELS. A flat drag spans the whole height.
   * @param {PointerEvent} event
   * @returns {Box | null}
   */
  getDragBox(event) {
    if (!this.dragStart) return null;
    const [[x1, y1], [x2, y2]] = [this.dragStart, this.getPoint(event)];
    if (Math.abs(x2 - x1) < MIN_DRAG_PIXELS) return null;
    const domain = this.zoom?.domains[1];
    const [top, bottom] =
      domain && Math.abs(y2 - y1) >= MIN_DRAG_PIXELS
        ? [Math.min(y1, y2), Math.max(y1, y2)]
        : (domain?.map(this.layout.scales[1].apply).reverse() ?? [0, this.layout.height]);
    return [Math.min(x1, x2), top, Math.max(x1, x2), bottom];
  }

  endDrag() {
    this.dragStart = null;
    this.selection.hidden = true;
  }

  /** @param {PointerEvent} event */
  onPointerDown(event) {
    this.endDrag();
    // On macOS, Control with the primary button opens the context menu.
    if (event.button !== 0 || event.ctrlKey || !event.isPrimary) return;
    this.dragStart = this.getPoint(event);
    this.frame.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  onPointerMove(event) {
    const box = this.zoom && this.getDragBox(event);
    if (box) this.positionOverlay(this.selection, box);
    else if (event.pointerType !== "touch") this.selectNearest(this.getPoint(event));
  }

  /** @param {PointerEvent} event */
  onPointerUp(event) {
    if (!this.dragStart) return;
    const box = this.getDragBox(event);
    const [x, y] = this.layout.scales;
    const point = this.getPoint(event);
    this.endDrag();
    if (box) {
      const [min, max] = this.zoom?.domains[0] ?? [0, 0];
      const [low, high] = [Math.max(min, x.invert(box[0])), Math.min(max, x.invert(box[2]))];
      if (low < high)
        this.zoom?.setDomains([
          [low, high],
          [y.invert(box[3]), y.invert(box[1])],
        ]);
      return;
    }
    this.selectNearest(point);
    const target = this.layout.targets[this.index];
    if (target && computeDistance(target.box, point) === 0) target.activate?.();
  }

  /**
   * Zooms about the selected target, and then selects the target at the same position.
   * @param {number} factor
   */
  scaleAtTarget(factor) {
    const target = this.layout.targets[this.index];
    const anchor =
      target && computeCentre(target.box).map((at, axis) => this.layout.scales[axis].invert(at));
    this.zoom?.scaleBy(factor, anchor);
    if (anchor)
      this.selectNearest(
        anchor.map((value, axis) => this.layout.scales[axis].apply(value)),
        Number.POSITIVE_INFINITY,
      );
  }

  /**
   * Returns whether the key has a function in this chart.
   * @param {KeyboardEvent} event
   */
  handleKey({ key, shiftKey }) {
    const { zoom, index, layout } = this;
    const lastIndex = layout.targets.length - 1;
    const pageSize = Math.ceil(layout.targets.length / 10);
    /** @param {number} step */
    const moveBy = (step) => () => this.select(Math.max(0, Math.min(index + step, lastIndex)));
    const direction = ARROW_DIRECTIONS[key];
    /** @type {Record<string, (() => void) | undefined>} */
    const commands = {
      [key]: direction && moveBy(direction[0] - direction[1]),
      PageUp: moveBy(-pageSize),
      PageDown: moveBy(pageSize),
      Home: () => this.select(0),
      End: () => this.select(lastIndex),
      Escape: () => this.select(-1),
      Enter: layout.targets[index]?.activate,
      "+": zoom ? () => this.scaleAtTarget(0.5) : layout.targets[index]?.activate,
      "-": zoom && (() => this.scaleAtTarget(2)),
      0: zoom && (() => zoom.setDomains(null)),
      ...this.keyCommands,
    };
    const command =
      shiftKey && direction && zoom
        ? () => zoom.panBy(direction.map((sign) => sign / 2))
        : commands[key === "=" ? "+" : key];
    command?.();
    return command != null;
  }
}
