// What the user has chosen to look at. It outlasts a reload.

import { computed, effect, type Signal, signal } from "@preact/signals";
import { state } from "./connection";
import type { Buffer, Stop, Subject, Terms } from "./protocol";

export function kept<T>(name: string, initial: T, storage: Storage = sessionStorage): Signal<T> {
  const stored = storage.getItem(name);
  const value = signal<T>(stored === null ? initial : JSON.parse(stored));
  effect(() => storage.setItem(name, JSON.stringify(value.value)));
  return value;
}

/** The latest stop, which stays in view while the program is on its way to the next. */
export const stop = signal<Stop | null>(null);
export const isStopped = computed(() => state.value.stop !== null);
export const isRunning = computed(() => state.value.is_alive && !isStopped.value);

const chosenFrame = kept("frame", { place: "", index: 0 });
/** Setting a value makes a new epoch, but no new place. */
const place = computed(() =>
  JSON.stringify([stop.value?.position, stop.value?.frames.map(([it]) => it)]),
);
export const frame = computed(() =>
  chosenFrame.value.place === place.value ? chosenFrame.value.index : 0,
);

export function chooseFrame(index: number): void {
  chosenFrame.value = { place: place.value, index };
  const at = stop.value?.frames[index]?.[0];
  if (at) reveal(at.file, at.line);
}

export const shown = kept<{ file: string; line: number } | null>("shown", null);

export function reveal(file: string, line: number): void {
  shown.value = { file, line };
}

export type Tab = "Findings" | "Accesses" | "Launches" | "Output";
export const tab = kept<Tab>("tab", "Findings");
export const openFinding = kept<number | null>("finding", null);
export const watches = kept<string[]>("watches", []);
export const maximised = kept<string | null>("maximised", null);
export const theme = kept<"light" | "dark" | null>("theme", null, localStorage);

export function watch(expression: string): void {
  if (!watches.value.includes(expression)) watches.value = [...watches.value, expression];
}

export type Colouring = "Value" | "Line" | "Barrier";
export const colouring = kept<Colouring>("colouring", "Value");
export const gridExpression = kept("expression", "");

export function colourBy(expression: string): void {
  gridExpression.value = expression;
  colouring.value = "Value";
}

export const bufferName = kept("buffer", "");
export const cell = kept<{ buffer: string; offset: number; scalar: string } | null>("cell", null);

export function pickCell(buffer: Buffer, offset: number, scalar: string): void {
  bufferName.value = buffer.name;
  cell.value = { buffer: buffer.name, offset, scalar };
  tab.value = "Accesses";
}

/** The breakpoint whose terms are being edited. */
export const editing = signal<{ name: string; subject: Subject; terms: Terms } | null>(null);
export const showsHelp = signal(false);
export const complaint = signal<{ text: string } | null>(null);

const seenEpoch = kept("epoch", "");

state.subscribe((now) => {
  if (!now.stop) {
    if (!now.is_alive) stop.value = null;
    return;
  }
  const before = place.peek();
  if (JSON.stringify(now.stop) !== JSON.stringify(stop.peek())) stop.value = now.stop;
  const epoch = `${location.search} ${now.stop.epoch}`;
  if (seenEpoch.peek() === epoch) return;
  seenEpoch.value = epoch;
  chooseFrame(before === place.peek() ? frame.peek() : 0);
  const { cause } = now.stop;
  if (typeof cause === "object" && "Finding" in cause) {
    tab.value = "Findings";
    openFinding.value = cause.Finding;
  }
});
