// Hooks that keep an answer up to date. The last answer stays in view until the next has come.

import { useEffect, useRef, useState } from "preact/hooks";
import { fetchReply, type ReplyName, type ReplyValue, state } from "./connection";
import { type Call, type Question, STALE } from "./protocol";
import { frame, isStopped, stop } from "./view";

const MAX_DELAY_MS = 500;

export interface Query<T, Tag> {
  value?: T;
  /** That of the call which the value answers. */
  tag?: Tag;
  error?: string;
  isBusy: boolean;
}

/**
 * With no call it rests. It calls again whenever the call or the tag changes. A call that was slow
 * is put off for a while, since the user may well be about to take another step.
 */
export function useCall<Name extends ReplyName, Tag = undefined>(
  name: Name,
  body: Call | null,
  tag?: Tag,
): Query<ReplyValue<Name>, Tag> {
  const key = body && JSON.stringify([body, tag]);
  const [answer, setAnswer] = useState<{
    key?: string;
    value?: ReplyValue<Name>;
    tag?: Tag;
    error?: string;
  }>({});
  const took = useRef(0);
  useEffect(() => {
    if (!body || !key) return;
    const aborter = new AbortController();
    const ask = async (): Promise<void> => {
      const began = performance.now();
      try {
        setAnswer({ key, tag, value: await fetchReply(name, body, aborter.signal) });
        took.current = performance.now() - began;
      } catch (failure) {
        const error = (failure as Error).message;
        if (!aborter.signal.aborted && error !== STALE) setAnswer({ key, error });
      }
    };
    const timer = setTimeout(ask, Math.min(took.current / 2, MAX_DELAY_MS));
    return () => {
      clearTimeout(timer);
      aborter.abort();
    };
  }, [key]);
  return { ...answer, isBusy: key !== null && key !== answer.key };
}

/** A question about the stop, in the chosen frame. */
export function useAnswer<Name extends ReplyName, Tag = undefined>(
  name: Name,
  question: Question | null,
  tag?: Tag,
): Query<ReplyValue<Name>, Tag> {
  const epoch = isStopped.value ? stop.value?.epoch : undefined;
  const body =
    question && epoch !== undefined ? { Ask: { epoch, frame: frame.value, question } } : null;
  return useCall(name, body, tag);
}

/** The lines of a file. */
export function useSource(file: string | undefined): Query<string[], [string | undefined, number]> {
  const { files, run } = state.value;
  return useCall("Source", file !== undefined && files.includes(file) ? { Source: file } : null, [
    file,
    run,
  ]);
}
