import type { Signal } from "@preact/signals";
import type { JSX } from "preact";
import { arrow, clamp } from "./controls";

const KEY_STEP = 2;

interface Props {
  label: string;
  /** The splitter's position within its parent, in percent. */
  share: Signal<number>;
  isVertical?: boolean;
}

export function Splitter({ label, share, isVertical }: Props): JSX.Element {
  const move = (to: number): void => void (share.value = clamp(to, 10, 88));
  const drag = (event: PointerEvent): void => {
    const bar = event.currentTarget as HTMLElement;
    const box = bar.parentElement?.getBoundingClientRect();
    if (!box || !bar.hasPointerCapture(event.pointerId)) return;
    move(
      100 *
        (isVertical ? (event.clientX - box.x) / box.width : (event.clientY - box.y) / box.height),
    );
  };
  return (
    <div
      class="splitter"
      role="separator"
      tabIndex={0}
      aria-label={label}
      aria-orientation={isVertical ? "vertical" : "horizontal"}
      aria-valuenow={Math.round(share.value)}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={drag}
      onKeyDown={(event) =>
        move(share.value + KEY_STEP * (arrow(event, 5)?.[isVertical ? 0 : 1] ?? 0))
      }
    />
  );
}
