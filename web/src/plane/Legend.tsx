import type { JSX } from "preact";
import { brief } from "../text";
import { type Colour, css, type Extent, heat } from "./colours";

export function Scale({ extent, ramp }: { extent: Extent; ramp: Colour[] }): JSX.Element | null {
  const { least, most } = extent;
  if (least > most) return null;
  if (least === most) return <Key colour={heat(extent.share(least))} text={brief(least, 10)} />;
  return (
    <span class="key scale">
      {brief(least, 6)}
      <i style={{ background: `linear-gradient(90deg, ${ramp.map(css).join()})` }} />
      {brief(most, 6)}
    </span>
  );
}

interface KeyProps {
  colour: Colour;
  text: string;
  /** How many cells in view have it. With none, it is left out. */
  count?: number;
  class?: string;
  title?: string;
}

export function Key({
  colour,
  text,
  count,
  title,
  class: kind = "",
}: KeyProps): JSX.Element | null {
  if (count === 0) return null;
  return (
    <span class={`key ${kind}`} title={title}>
      <i style={{ "--colour": css(colour) }} />
      {text} {count !== undefined && <b>{count.toLocaleString("en", { notation: "compact" })}</b>}
    </span>
  );
}
