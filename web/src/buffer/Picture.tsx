// Shows a buffer as a heat map of one field, or as an image: grey from one field, or RGB from
// three.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { numberAt, type Point, pointOf, type View } from "../plane/camera";
import { type Colour, Extent, heat, mix, palette, RAMP } from "../plane/colours";
import { Scale } from "../plane/Legend";
import type { Square } from "../plane/paint";
import { Plane, useView } from "../plane/Plane";
import { type Buffer, type Field, CHANGED, UNDEFINED } from "../protocol";
import { abbreviate } from "../text";
import { cell, persisted, pickCell } from "../view";
import { clamp } from "../widgets/controls";
import { countOf, elementOf, nameAt } from "./format";
import { SCALARS, show } from "./scalars";
import { FlagLegend, JUST_CHANGED, describeChange, isNan, type CellData, useCells } from "./cells";

const MAX_CELLS = 40_000;
const MAX_PART_BYTES = 32;
const GREYS: Colour[] = [
  [0, 0, 0],
  [255, 255, 255],
];

/**
 * Whether unchanged cells are faded, which shows changes in cells that are too small for a mark.
 */
export const fadesUnchanged = persisted("fades", false);

function channelsOf(fields: Field[], chosen: Field, isImage: boolean): Field[] {
  const named = [".r", ".g", ".b"].flatMap((path) => fields.filter((it) => it.path === path));
  const three = named.length === 3 ? named : fields.slice(0, 3);
  const areAlike = three.every(
    ({ scalar, offset }) =>
      scalar === three[0].scalar && offset + SCALARS[scalar].bytes <= MAX_PART_BYTES,
  );
  return isImage && three.length === 3 && areAlike ? three : [chosen];
}

function draw({ data, flags, parts, window }: CellData<View>, channels: Field[], isImage: boolean) {
  const [colours, fades, { scalar }] = [palette.value, fadesUnchanged.value, channels[0]];
  const at = (square: number, { offset }: Field): number => square * parts.bytes + offset;
  const values = Array.from(flags, (_, square) =>
    channels.map((it) => Number(SCALARS[scalar].read(data, at(square, it)))),
  );
  const columns = Math.ceil(window.width / window.step);
  const exists = (square: number): boolean =>
    numberAt(window, [
      (square % columns) * window.step,
      Math.floor(square / columns) * window.step,
    ]) < window.end;
  const found = new Extent(
    values.filter((_, square) => !(flags[square] & UNDEFINED) && exists(square)).flat(),
  );
  const isUnit = SCALARS[scalar].isFloat && found.min >= 0 && found.max <= 1 && channels.length > 1;
  const extent =
    isImage && (scalar === "uchar" || isUnit) ? new Extent([0, isUnit ? 1 : 255]) : found;
  const colourOf = (lanes: number[], flag: number): Colour => {
    if (flag & UNDEFINED) return colours.undefined;
    if (isNan(flag) || lanes.some(Number.isNaN)) return colours.nan;
    if (!lanes.every(Number.isFinite)) return colours.infinite;
    const [red, green = red, blue = red] = lanes.map((lane) => clamp(extent.share(lane), 0, 1));
    const colour = isImage ? ([255 * red, 255 * green, 255 * blue] as const) : heat(red);
    return fades && !(flag & CHANGED) ? mix(colour, colours.background, 0.8) : colour;
  };
  const squares = Array.from(flags, (flag, square): Square => {
    const [isHatched, isChanged, isJustChanged] = [UNDEFINED, CHANGED, JUST_CHANGED].map(
      (it) => (flag & it) !== 0,
    );
    return { colour: colourOf(values[square], flag), isHatched, isChanged, isJustChanged };
  });
  const label = (square: number, room: number): string =>
    flags[square] & UNDEFINED || channels.length > 1 ? "" : abbreviate(values[square][0], room);
  const describe = (square: number): string => {
    const flag = flags[square];
    const text = channels.map((it) => show(scalar, data, at(square, it))).join(", ");
    if (window.step === 1)
      return `${flag & UNDEFINED ? "undefined" : text}  ${describeChange(flag)}`;
    return flag & UNDEFINED ? "undefined here or near" : isNan(flag) ? "NaN here or near" : text;
  };
  const legend = (
    <>
      {(!isImage || (channels.length === 1 && extent.max > extent.min)) && (
        <Scale extent={extent} ramp={isImage ? GREYS : RAMP} />
      )}
      <FlagLegend flags={flags} />
    </>
  );
  return { picture: { view: window, squares, label }, legend, describe };
}

interface Props {
  buffer: Buffer;
  field: Field;
  width: number;
  isImage: boolean;
}

export function Picture({ buffer, field, width, isImage }: Props): JSX.Element {
  const [element, end] = [elementOf(buffer), countOf(buffer)];
  const region = { first: 0, pitch: width, width, height: Math.ceil(end / width), end };
  const fields = channelsOf(element.fields, field, isImage);
  const [{ bytes, isFloat }, offsets] = [
    SCALARS[fields[0].scalar],
    fields.map(({ offset }) => offset),
  ];
  const start = Math.min(...offsets);
  const parts = {
    address: buffer.address + start,
    stride: element.bytes,
    bytes: Math.max(...offsets) + bytes - start,
    float: isFloat ? bytes : null,
  };
  const channels = fields.map((it) => ({ ...it, offset: it.offset - start }));

  const [view, onView] = useView(region);
  const { cells, isBusy, error } = useCells(parts, view);
  const drawing = useMemo(
    () => cells && draw(cells, channels, isImage),
    [cells, JSON.stringify(channels), isImage, palette.value, fadesUnchanged.value],
  );
  const offsetAt = (point: Point): number => numberAt(region, point) * element.bytes + field.offset;
  const chosen =
    cell.value?.buffer === buffer.name
      ? pointOf(region, Math.floor(cell.value.offset / element.bytes))
      : undefined;
  const isFlat = !element.per_row && region.height > 1;
  return (
    <div class="contents" aria-busy={isBusy}>
      <Plane
        name={`Buffer ${buffer.name}`}
        scene={{ region, picture: drawing?.picture, origin: [0, 0], rowStride: 1, chosen }}
        maxCells={MAX_CELLS}
        legend={error ? <span class="failure">{error}</span> : drawing?.legend}
        describe={(point, square) =>
          `${nameAt(buffer, offsetAt(point))}${isFlat ? ` (x ${point[0]}, y ${point[1]})` : ""}  ${square === undefined ? "" : drawing?.describe(square)}`
        }
        onView={onView}
        onPick={(point) => pickCell(buffer, offsetAt(point), field.scalar)}
      />
    </div>
  );
}
