import type { JSX } from "preact";
import { state } from "../connection";
import { send } from "../commands";
import type { Launch } from "../protocol";
import { useCall } from "../query";
import { counted } from "../text";
import { stop } from "../view";
import { Empty } from "../widgets/controls";
import { Scroller, type Span } from "../widgets/Scroller";

/** A launch that has ended can be reached only by running the program again. */
export const needsRerun = (launch: number): boolean => launch < (stop.value?.launch ?? Infinity);

function Rows({ start, count }: Span): JSX.Element {
  const { findings, reached, run } = state.value;
  const { value, tag } = useCall("Launches", { Launches: { start, count } }, [
    start,
    run,
    Math.min(reached, start + count),
  ]);
  const row = ({ number, shape }: Launch, offset: number): JSX.Element => {
    const index = (tag?.[0] ?? 0) + offset;
    const [found, isCurrent] = [
      findings.filter(({ launch }) => launch === index).length,
      index === stop.value?.launch,
    ];
    return (
      <button
        key={index}
        class="row launch"
        aria-current={isCurrent}
        onClick={() => send({ ToLaunch: index })}
      >
        <span class="faint index">{index + 1}</span>
        <span class="name">{shape.kernel}</span>
        <span class="faint sizes">
          launch {number} · {shape.global_size.join(" × ")} in groups of{" "}
          {shape.local_size.join(" × ")}
        </span>
        {found > 0 && <span class="badge error">{counted(found, "finding")}</span>}
        <span class="aside">
          {isCurrent ? "Back to its start" : needsRerun(index) ? "Run again to it" : "Run on to it"}
        </span>
      </button>
    );
  };
  return <>{value?.map(row)}</>;
}

export function Launches(): JSX.Element {
  const { launches } = state.value;
  if (!launches) return <Empty>No kernel has been launched.</Empty>;
  return (
    <Scroller rows={launches} reveal={[0, stop.value?.launch ?? launches - 1]}>
      {(rows) => <Rows {...rows} />}
    </Scroller>
  );
}
