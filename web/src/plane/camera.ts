// The geometry of panning and zooming: which cells of a plane are in view, and at what size.

import type { Window } from "../protocol";
import { clamp, type Size } from "../widgets/controls";

export type Point = readonly [number, number];

/** A rectangle of cells that are numbered row by row. The fields are those of a `Window`. */
export type Region = Omit<Window, "step">;

export interface Camera {
  /** The pixel at which the first cell's corner lies. */
  x: number;
  y: number;
  /** Pixels for each cell. */
  scale: number;
}

/** The part of a region that is fetched, in whole squares of `step` cells. */
export interface View extends Window {
  left: number;
  top: number;
}

/** The pixels around the plane, which leave room for the rulers. */
export const MARGIN = { left: 46, top: 20, far: 8 };
const MAX_FIT_SCALE = 64;
const MAX_SCALE = 120;

const inner = ({ width, height }: Size): Point => [
  Math.max(1, width - MARGIN.left - MARGIN.far),
  Math.max(1, height - MARGIN.top - MARGIN.far),
];

/** Keeps the plane in view, and centres it if it fits. With no camera, shows the whole plane. */
export function fitCamera(camera: Camera | undefined, region: Region, size: Size): Camera {
  const [width, height] = inner(size);
  const fit = Math.min(width / region.width, height / region.height, MAX_FIT_SCALE);
  const min = fit >= 12 ? Math.floor(fit) : fit;
  const scale = clamp(camera?.scale ?? min, min, MAX_SCALE);
  const place = (at: number, margin: number, room: number, length: number): number =>
    Math.round(
      length <= room ? margin + (room - length) / 2 : clamp(at, margin + room - length, margin),
    );
  return {
    x: place(camera?.x ?? 0, MARGIN.left, width, region.width * scale),
    y: place(camera?.y ?? 0, MARGIN.top, height, region.height * scale),
    scale,
  };
}

export function zoomed(camera: Camera, factor: number, [x, y]: Point): Camera {
  const scale = Math.min(camera.scale * factor, MAX_SCALE);
  const ratio = scale / camera.scale;
  return { x: x - (x - camera.x) * ratio, y: y - (y - camera.y) * ratio, scale };
}

/** Pans the camera by the least distance that brings a cell into view. */
export function panTo({ x, y, scale }: Camera, [column, row]: Point, size: Size): Camera {
  return {
    x: clamp(x, MARGIN.left - column * scale, size.width - MARGIN.far - (column + 1) * scale),
    y: clamp(y, MARGIN.top - row * scale, size.height - MARGIN.far - (row + 1) * scale),
    scale,
  };
}

export function viewOf(camera: Camera, region: Region, size: Size, maxCells: number): View {
  const span = (origin: number, pixels: number, cells: number): Point => [
    clamp(Math.floor(-origin / camera.scale), 0, cells - 1),
    clamp(Math.ceil((pixels - origin) / camera.scale), 1, cells),
  ];
  const [[x0, x1], [y0, y1]] = [
    span(camera.x, size.width, region.width),
    span(camera.y, size.height, region.height),
  ];
  const step = Math.ceil(Math.max(1 / camera.scale, Math.sqrt(((x1 - x0) * (y1 - y0)) / maxCells)));
  const [left, top] = [x0 - (x0 % step), y0 - (y0 % step)];
  const width = Math.min(Math.ceil(x1 / step) * step, region.width) - left;
  const height = Math.min(Math.ceil(y1 / step) * step, region.height) - top;
  return { ...region, first: numberAt(region, [left, top]), width, height, step, left, top };
}

export const numberAt = ({ first, pitch }: Region, [x, y]: Point): number => first + y * pitch + x;

export function contains(region: Region, [x, y]: Point): boolean {
  return (
    x >= 0 &&
    y >= 0 &&
    x < region.width &&
    y < region.height &&
    numberAt(region, [x, y]) < region.end
  );
}

export function pointOf(region: Region, number: number): Point | undefined {
  const point = [
    (number - region.first) % region.pitch,
    Math.floor((number - region.first) / region.pitch),
  ] as const;
  return contains(region, point) ? point : undefined;
}

export const columnsOf = ({ width, step }: Window): number => Math.ceil(width / step);

/** The index of the square that holds a cell. */
export function squareOf(view: View, [x, y]: Point): number | undefined {
  if (!contains(view, [x - view.left, y - view.top])) return undefined;
  return (
    Math.floor((y - view.top) / view.step) * columnsOf(view) +
    Math.floor((x - view.left) / view.step)
  );
}

/** The cell that is sampled for a square: its first, or its last at the right and bottom edges. */
export function sampleOf(view: View, square: number): Point {
  const along = (index: number, length: number): number =>
    (index + 1) * view.step >= length ? length - 1 : index * view.step;
  const columns = columnsOf(view);
  return [
    view.left + along(square % columns, view.width),
    view.top + along(Math.floor(square / columns), view.height),
  ];
}

/** A width that lays this many cells out in about the shape of a pane. */
export function defaultWidth(count: number): number {
  return count <= 8 ? Math.max(count, 1) : 2 ** Math.round(Math.log2(Math.sqrt(count * 1.9)));
}
