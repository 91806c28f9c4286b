// The calls that change the debugger's state. A failure is shown to the user.

import { signal } from "@preact/signals";
import { call, state } from "./connection";
import type { Breakpoint, Call, Motion, BreakpointTarget, BreakpointOptions } from "./protocol";
import { errorMessage, editing, frame } from "./view";

/** Limits queued steps, so that stepping ends soon after a held key is released. */
const MAX_QUEUED = 4;
export const DEFAULT_OPTIONS: BreakpointOptions = {
  condition: "",
  hits: "",
  log: "",
  is_enabled: true,
};

/** Steps that were requested while an earlier motion was still running. */
const queue: Motion[] = [];
/** The epoch of the stop that the program is leaving, or null once the next stop has come. */
export const pendingEpoch = signal<number | null>(null);

export async function send(body: Call): Promise<boolean> {
  try {
    await call(body);
    return true;
  } catch (error) {
    errorMessage.value = { text: (error as Error).message };
    return false;
  }
}

export async function go(motion: Motion): Promise<void> {
  const epoch = state.peek().stop?.epoch;
  if (pendingEpoch.peek() !== null) {
    const isStep = typeof motion === "object" && ("Step" in motion || "ReverseStep" in motion);
    if (isStep && queue.length < MAX_QUEUED) queue.push(motion);
  } else if (epoch !== undefined) {
    pendingEpoch.value = epoch;
    if (await send({ Go: { epoch, motion } })) return;
    queue.length = 0;
    pendingEpoch.value = null;
  }
}

state.subscribe(({ stop, is_alive }) => {
  if (is_alive && (!stop || stop.epoch === pendingEpoch.peek())) return;
  pendingEpoch.value = null;
  if (stop?.cause !== "Step") queue.length = 0;
  const next = queue.shift();
  if (next) void go(next);
});

export function assign(place: string, value: string): void {
  const epoch = state.peek().stop?.epoch ?? 0;
  const question = { Evaluate: { expression: `(${place}) = (${value})`, format: null } };
  void send({ Ask: { epoch, frame: frame.peek(), question } });
}

export function addBreakpoint(target: BreakpointTarget): Promise<boolean> {
  return send({ Break: [target, DEFAULT_OPTIONS] });
}

function breakpointAt(file: string, line: number): Breakpoint | undefined {
  return state.peek().breakpoints.find(({ place }) => place?.[0] === file && place[1] === line);
}

export function toggleBreakpoint(file: string, line: number): void {
  const known = breakpointAt(file, line);
  void (known ? send({ Delete: known.number }) : addBreakpoint({ Line: [file, line] }));
}

export function editBreakpoint({ name, number, options }: Breakpoint): void {
  editing.value = { name, target: { Existing: number }, options };
}

export function editBreakpointAt(file: string, line: number): void {
  const known = breakpointAt(file, line);
  if (known) editBreakpoint(known);
  else
    editing.value = {
      name: `${file}:${line}`,
      target: { Line: [file, line] },
      options: DEFAULT_OPTIONS,
    };
}
