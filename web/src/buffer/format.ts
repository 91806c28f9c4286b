// How each buffer is shown: what the user has chosen for it, or else what its type suggests.

import { defaultWidth } from "../plane/camera";
import type { Access, Buffer, Element, Position } from "../protocol";
import { bufferName, persisted } from "../view";
import { elementNamed, SCALARS, show } from "./scalars";

export const MODES = ["Heat map", "Image", "Table", "Hex"] as const;

interface Choices {
  mode?: (typeof MODES)[number];
  type?: string;
  field?: number;
  width?: number | null;
}

const choices = persisted<[string, Choices][]>("buffers", []);

export const choicesFor = (buffer: Buffer): Choices =>
  choices.value.find(([name]) => name === buffer.name)?.[1] ?? {};

export function choose(buffer: Buffer, change: Choices): void {
  choices.value = [
    ...choices.value.filter(([name]) => name !== buffer.name),
    [buffer.name, { ...choicesFor(buffer), ...change }],
  ];
}

export function chosenBuffer(buffers: Buffer[]): Buffer | undefined {
  return buffers.find(({ name }) => name === bufferName.value) ?? buffers[0];
}

export function elementOf(buffer: Buffer, type = choicesFor(buffer).type): Element {
  if (type) return elementNamed(type);
  return buffer.element?.fields.length
    ? buffer.element
    : elementNamed(buffer.bytes % 4 ? "uchar" : "uint");
}

export const countOf = (buffer: Buffer): number =>
  Math.floor(buffer.bytes / elementOf(buffer).bytes);

/** The length of a row, if the element type or the launch's range suggests one. */
export function naturalWidth(
  buffer: Buffer,
  { global_size, local_size, is_sycl }: Position,
): number | undefined {
  const [count, declared] = [countOf(buffer), elementOf(buffer).per_row];
  if (declared) return declared;
  const sizes = buffer.space === "local" ? local_size : global_size;
  if (sizes.length < 2) return undefined;
  const across = sizes[is_sycl ? sizes.length - 1 : 0];
  // Try widths near the range's, which is often rounded up to whole groups or lacks a border.
  const slack = Math.min(local_size[is_sycl ? sizes.length - 1 : 0] + 2, across / 4);
  const near = Array.from(
    { length: 2 * Math.floor(slack) + 1 },
    (_, index) => across + (index % 2 ? -(index + 1) / 2 : index / 2),
  );
  const side = Math.sqrt(count);
  return (near.includes(side) ? [side] : [...near, side]).find(
    (width) => Number.isInteger(width) && count % width === 0,
  );
}

export const initialWidth = (buffer: Buffer, position: Position): number =>
  naturalWidth(buffer, position) ?? defaultWidth(countOf(buffer));

/** The expression that names the value at an offset, such as `points[1].at.y`. */
export function nameAt(buffer: Buffer, offset: number, scalar?: string): string {
  const { bytes, fields, per_row } = elementOf(buffer);
  const [index, field] = [
    Math.floor(offset / bytes),
    fields.find((it) => it.offset === offset % bytes),
  ];
  if (!field || (scalar && scalar !== field.scalar)) return `byte ${offset} of ${buffer.name}`;
  return `${buffer.name}${per_row ? `[${Math.floor(index / per_row)}][${index % per_row}]` : `[${index}]`}${field.path}`;
}

export function valueText(value: number[] | null, scalar: string): string {
  if (!value) return "undefined";
  const [data, { bytes }] = [new DataView(Uint8Array.from(value).buffer), SCALARS[scalar]];
  if (value.length % bytes)
    return value.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
  const lanes = Array.from({ length: value.length / bytes }, (_, lane) =>
    show(scalar, data, lane * bytes),
  );
  return lanes.length === 1 ? lanes[0] : `(${lanes.join(", ")})`;
}

/** The buffer, the offset and the type that an access reaches. */
export function cellOf(
  { address }: Access,
  buffers: Buffer[],
): [Buffer, number, string] | undefined {
  const buffer = buffers.find((it) => it.address <= address && address < it.address + it.bytes);
  if (!buffer) return undefined;
  const [offset, { bytes, fields }] = [address - buffer.address, elementOf(buffer)];
  return [buffer, offset, fields.find((it) => it.offset === offset % bytes)?.scalar ?? "uchar"];
}
