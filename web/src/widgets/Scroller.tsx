// Scrolls over any number of rows and columns, and renders only those in view.

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { clamp, useSize } from "./controls";

export const ROW_HEIGHT = 22;
/** Browsers limit an element's size, so a longer list is scaled down to this many pixels. */
const MAX_PIXELS = 4e6;

export interface Span {
  start: number;
  count: number;
}

interface Props {
  rows: number;
  columns?: number;
  columnWidth?: number;
  /** The pixels that headings take, to the left and above. */
  margins?: [number, number];
  /** A column and a row, which are brought into view when they change. */
  reveal?: [number, number];
  children: (rows: Span, columns: Span) => ComponentChildren;
}

function useAxis(total: number, pitch: number, room: number, reveal: number | undefined) {
  const [wanted, setStart] = useState(0);
  const fitting = Math.max(1, Math.floor(room / pitch));
  const last = Math.max(0, total - fitting);
  const [start, travel] = [clamp(wanted, 0, last), Math.min(last * pitch, MAX_PIXELS)];
  const offset = last && (start / last) * travel;
  useLayoutEffect(() => {
    if (reveal !== undefined && room > 0) setStart(clamp(start, reveal - fitting + 1, reveal));
  }, [reveal, room > 0]);
  return {
    span: { start, count: room > 0 ? Math.min(fitting + 1, total - start) : 0 },
    travel,
    isScaled: last * pitch > travel,
    setStart,
    /**
     * The scroll position for the current first row or column. Keeps `now` if that already fits.
     */
    settle: (now: number) => (travel && Math.round((now / travel) * last) === start ? now : offset),
    onScroll(now: number): void {
      if (travel && Math.abs(now - offset) > 1) setStart(Math.round((now / travel) * last));
    },
  };
}

export function Scroller({
  rows,
  columns = 1,
  columnWidth = 1,
  margins = [0, 0],
  reveal,
  children,
}: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(box);
  const across = useAxis(columns, columnWidth, width - margins[0], reveal?.[0]);
  const down = useAxis(rows, ROW_HEIGHT, height - margins[1], reveal?.[1]);
  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const [left, top] = [across.settle(element.scrollLeft), down.settle(element.scrollTop)];
    if (left !== element.scrollLeft || top !== element.scrollTop) element.scrollTo(left, top);
  }, [across.span.start, down.span.start, across.travel, down.travel]);
  const onWheel = (event: WheelEvent): void => {
    if (!down.isScaled || !event.deltaY) return;
    event.preventDefault();
    down.setStart(
      down.span.start + Math.sign(event.deltaY) * Math.ceil(Math.abs(event.deltaY) / ROW_HEIGHT),
    );
  };
  return (
    <div
      ref={box}
      class="scroller"
      onWheel={onWheel}
      onScroll={({ currentTarget }) => {
        across.onScroll(currentTarget.scrollLeft);
        down.onScroll(currentTarget.scrollTop);
      }}
    >
      <div style={{ width: `${width + across.travel}px`, height: `${height + down.travel}px` }}>
        <div class="viewport" style={{ width: `${width}px`, height: `${height}px` }}>
          {children(down.span, across.span)}
        </div>
      </div>
    </div>
  );
}
