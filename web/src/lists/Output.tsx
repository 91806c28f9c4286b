// What the program and the debugger have printed.

import { computed, signal } from "@preact/signals";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { state } from "../connection";
import type * as protocol from "../protocol";
import { useCall } from "../query";
import { Empty } from "../widgets/controls";

const log = signal<protocol.Output>({ first: 0, end: 0, pieces: [], is_cut: false });
export const hasUnread = computed(() => state.value.printed > log.value.end);

export function Output(): JSX.Element {
  const [box, isAtEnd] = [useRef<HTMLPreElement>(null), useRef(true)];
  const { first, end, pieces, is_cut } = log.value;
  // The call doesn't depend on how much is printed, or a flood of output would keep cancelling it.
  const { value: update, tag } = useCall("Output", { Output: { from: end } }, [
    end,
    state.value.run,
    hasUnread.value,
  ]);
  useLayoutEffect(() => {
    if (update && tag?.[0] === end)
      log.value = { ...update, pieces: [...pieces.slice(update.first - first), ...update.pieces] };
  }, [update]);
  useLayoutEffect(
    () => void (isAtEnd.current && box.current?.scrollTo(0, box.current.scrollHeight)),
    [pieces],
  );
  if (!pieces.length) return <Empty>Nothing has been printed.</Empty>;
  const onScroll = ({ currentTarget: it }: { currentTarget: HTMLElement }): void => {
    isAtEnd.current = it.scrollTop + it.clientHeight > it.scrollHeight - 8;
  };
  return (
    <pre ref={box} class="scrolls output" tabIndex={0} onScroll={onScroll}>
      {is_cut && <span class="debugger">{"[The terminal has the earlier output]\n"}</span>}
      {pieces.map(([stream, text], index) => (
        <span key={first + index} class={stream}>
          {text}
        </span>
      ))}
    </pre>
  );
}
