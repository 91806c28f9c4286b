// Lays a launch's work-items out on a plane. The dimension that varies fastest is horizontal.

import { defaultWidth, type Point, type Region } from "../plane/camera";
import type { Position } from "../protocol";

type Triple = [number, number, number];

export interface Layout {
  region: Region;
  block?: Point;
  origin: Point;
  rowStride: number;
}

export class Range {
  readonly size: Triple;
  readonly local: Triple;
  readonly offset: Triple;
  /** The selected work-item's global id, minus the global offset. */
  readonly chosen: Triple;

  constructor(private readonly position: Position) {
    this.size = this.axes(position.global_size, 1);
    this.local = this.axes(position.local_size, 1);
    this.offset = this.axes(position.global_offset, 0);
    this.chosen = this.axes(position.global_id, 0).map(
      (id, axis) => id - this.offset[axis],
    ) as Triple;
  }

  private axes(values: number[], filler: number): Triple {
    const [x = filler, y = filler, z = filler] = this.position.is_sycl
      ? values.toReversed()
      : values;
    return [x, y, z];
  }

  /**
   * Whether the group or the launch is one-dimensional. A 2-D or 3-D launch can have such groups.
   */
  isLine(isGroup: boolean): boolean {
    const [, [, down, deep]] = this.box(isGroup);
    return down * deep === 1;
  }

  number([x, y, z]: Triple): number {
    return x + this.size[0] * (y + this.size[1] * z);
  }

  /** Converts a linear id to a global id, in the order of the kernel's language. */
  globalId(number: number): number[] {
    const [width, height] = this.size;
    const axes = [
      number % width,
      Math.floor(number / width) % height,
      Math.floor(number / width / height),
    ];
    const id = axes
      .map((at, axis) => at + this.offset[axis])
      .slice(0, this.position.global_id.length);
    return this.position.is_sycl ? id.reverse() : id;
  }

  /** The first corner and the size of the selected work-item's group, or of the launch. */
  box(isGroup: boolean): [Triple, Triple] {
    if (!isGroup) return [[0, 0, 0], this.size];
    const start = this.chosen.map((id, axis) => id - (id % this.local[axis])) as Triple;
    return [
      start,
      start.map((id, axis) => Math.min(this.local[axis], this.size[axis] - id)) as Triple,
    ];
  }

  /**
   * Lays out one slice of the group or launch. A 1-D range is folded into rows along group
   * boundaries.
   */
  layout(isGroup: boolean, slice: number, chosenWidth?: number): Layout {
    const [[left, top], [across, down]] = this.box(isGroup);
    const first = this.number([left, top, slice]);
    if (!this.isLine(isGroup)) {
      const region = {
        first,
        pitch: this.size[0],
        width: across,
        height: down,
        end: first + down * this.size[0],
      };
      const origin = [left + this.offset[0], top + this.offset[1]] as const;
      return { region, block: [this.local[0], this.local[1]], origin, rowStride: 1 };
    }
    const group = this.local[0];
    const width = Math.min(chosenWidth ?? foldedWidth(across, group), across);
    const region = {
      first,
      pitch: width,
      width,
      height: Math.ceil(across / width),
      end: first + across,
    };
    const block =
      width % group === 0
        ? ([group, 1] as const)
        : group % width === 0
          ? ([width, group / width] as const)
          : undefined;
    return { region, block, origin: [0, left + this.offset[0]], rowStride: width };
  }
}

function foldedWidth(count: number, group: number): number {
  const wanted = defaultWidth(count);
  if (wanted >= group) return group * Math.round(wanted / group);
  for (let width = Math.ceil(wanted * 0.7); width <= 2 * wanted; width++)
    if (group % width === 0) return width;
  return wanted;
}
