// Fetches a window of a buffer, and notes what has changed in it since the last stop.

import type { JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { palette } from "../plane/colours";
import { Key } from "../plane/Legend";
import type { ElementSlice, Window } from "../protocol";
import { useAnswer } from "../query";
import { stop } from "../view";

/** All but the last are the server's. */
export const [UNDEFINED, CHANGED, NAN, FRESH] = [1, 2, 4, 8];

export interface Cells<W extends Window> {
  parts: ElementSlice;
  window: W;
  data: DataView;
  flags: Uint8Array;
}

const decode = (text: string): Uint8Array =>
  Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** While another window of the same parts is on its way, it gives the last. */
export function useSheet<W extends Window>(
  parts: ElementSlice,
  window: W | undefined,
): { sheet?: Cells<W>; isBusy: boolean; error?: string } {
  const asked = window && { parts, window, epoch: stop.value?.epoch };
  const { value, tag, isBusy, error } = useAnswer(
    "MemoryGrid",
    window ? { MemoryGrid: [parts, window] } : null,
    asked,
  );
  const last = useRef<{ key: string; data: Uint8Array; flags: Uint8Array }>(undefined);
  const sheet = useMemo(() => {
    if (!value || !tag) return undefined;
    const [key, data, flags] = [
      JSON.stringify([tag.parts, tag.window]),
      decode(value.data),
      decode(value.flags),
    ];
    const [old, { bytes }] = [last.current?.key === key ? last.current : undefined, tag.parts];
    old?.data.forEach((byte, at) => {
      const part = Math.floor(at / bytes);
      const isDefined = !(flags[part] & UNDEFINED);
      if (isDefined && (byte !== data[at] || old.flags[part] & UNDEFINED)) flags[part] |= FRESH;
    });
    last.current = { key, data, flags };
    return { ...tag, data: new DataView(data.buffer), flags };
  }, [value]);
  const fits =
    JSON.stringify([sheet?.parts, sheet?.window.pitch]) === JSON.stringify([parts, window?.pitch]);
  return { sheet: fits ? sheet : undefined, isBusy: isBusy || !window, error };
}

export const isNan = (flags: number): boolean => (flags & (NAN | UNDEFINED)) === NAN;

export function inWords(flags: number): string {
  return flags & FRESH ? "changed just now" : flags & CHANGED ? "changed" : "";
}

/** For the cells in view. */
export function FlagKeys({ flags }: { flags: Iterable<number> }): JSX.Element {
  const [colours, all] = [palette.value, [...flags]];
  const count = (flag: number): number => all.filter((it) => it & flag).length;
  return (
    <>
      <Key colour={colours.nan} text="NaN" count={all.filter(isNan).length} />
      <Key class="undefined" colour={colours.undefined} text="undefined" count={count(UNDEFINED)} />
      <Key
        class="changed"
        colour={colours.changed}
        text="changed"
        title="Since the launch began"
        count={count(CHANGED)}
      />
      {count(FRESH) > 0 && count(FRESH) !== count(CHANGED) && (
        <Key class="fresh" colour={colours.changed} text="just now" title="Since the last stop" />
      )}
    </>
  );
}
