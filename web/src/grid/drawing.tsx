// Turns a grid of work-items into colours, a legend and descriptions.

import type { JSX } from "preact";
import { contains, sampleOf, type View } from "../plane/camera";
import { CATEGORIES, Extent, heat, palette, RAMP } from "../plane/colours";
import { LegendItem, Scale } from "../plane/Legend";
import type { Picture } from "../plane/paint";
import type { GridValue, WorkItemGrid } from "../protocol";
import { baseName, abbreviate } from "../text";
import type { Colouring } from "../view";

export interface Drawing {
  picture: Picture;
  legend: JSX.Element;
  describe: (square: number) => string;
}

const ABSENT = { Value: "not at this line", Line: "finished", Barrier: "finished" };
const WORDS = {
  unknown: "takes too long",
  undefined: "undefined",
  nan: "NaN",
  infinite: "infinite",
  failed: "can't be read",
};
const LABELS = { unknown: "…", absent: "", undefined: "", nan: "NaN", infinite: "∞", failed: "!" };

export function draw(grid: WorkItemGrid, view: View, colouring: Colouring): Drawing {
  const { cells, texts, places, error } = grid;
  const [colours, extent, isValue] = [palette.value, new Extent(cells), colouring === "Value"];
  const counts = new Map<GridValue, number>();
  cells.forEach((reading, square) => {
    const [x, y] = sampleOf(view, square);
    const isCounted =
      !(isValue && typeof reading === "number") && contains(view, [x - view.left, y - view.top]);
    if (isCounted) counts.set(reading, (counts.get(reading) ?? 0) + 1);
  });
  const inOrder = places.map((_, index) => index).sort((a, b) => places[a].line - places[b].line);
  const category = (index: number) => CATEGORIES[inOrder.indexOf(index) % CATEGORIES.length];
  const hasOneFile = places.every(({ file }) => file === places[0].file);
  const placeName = (index: number): string => {
    const { file, line } = places[index];
    const name = !line ? "library code" : hasOneFile ? `line ${line}` : `${baseName(file)}:${line}`;
    return colouring === "Barrier" ? `waits at ${name}` : name;
  };
  const squares = cells.map((reading) =>
    typeof reading === "number"
      ? { colour: isValue ? heat(extent.share(reading)) : category(reading) }
      : { colour: colours[reading], isHatched: reading === "undefined" },
  );
  const label = (square: number, room: number): string => {
    const reading = cells[square];
    if (typeof reading !== "number") return LABELS[reading];
    return isValue ? abbreviate(reading, room) : String(places[reading].line || "");
  };
  const describe = (square: number): string => {
    const reading = cells[square];
    if (typeof reading === "number")
      return isValue ? texts[square] || abbreviate(reading, 12) : placeName(reading);
    return reading === "absent" ? ABSENT[colouring] : texts[square] || WORDS[reading];
  };
  const legend = (
    <>
      {isValue && <Scale extent={extent} ramp={RAMP} />}
      {inOrder.map((index) => (
        <LegendItem
          key={index}
          colour={category(index)}
          text={placeName(index)}
          count={counts.get(index) ?? 0}
        />
      ))}
      {(["nan", "infinite", "failed", "undefined", "unknown"] as const).map((kind) => (
        <LegendItem
          key={kind}
          class={kind}
          colour={colours[kind]}
          text={WORDS[kind]}
          count={counts.get(kind) ?? 0}
          title={(kind === "failed" && error) || undefined}
        />
      ))}
      <LegendItem
        colour={colours.absent}
        text={ABSENT[colouring]}
        count={counts.get("absent") ?? 0}
      />
    </>
  );
  return { picture: { view, squares, label }, legend, describe };
}
