// What the server says and takes. The Rust side is crates/frontends/src/web and
// crates/report/src/debug.

export interface Frame {
  function: string;
  file: string;
  line: number;
  column: number;
}

/** Dimensions are in the order of the kernel's language. */
export interface Position {
  kernel: string;
  launch: number;
  is_sycl: boolean;
  global_id: number[];
  local_id: number[];
  group_id: number[];
  global_size: number[];
  local_size: number[];
  global_offset: number[];
}

export type Cause =
  | "Entry"
  | "Step"
  | "Switch"
  | "Pause"
  | "Start"
  | "End"
  | { Breakpoint: number }
  | { Finding: number }
  | { Bookmark: { is_store: boolean } }
  | { Write: { number: number | null; old: string; new: string } };

export interface Stop {
  epoch: number;
  cause: Cause;
  last_message: string | null;
  position: Position;
  /** Innermost first, each with its arguments. */
  frames: [Frame, string][];
  launch: number | null;
}

export interface BreakpointOptions {
  condition: string;
  hits: string;
  log: string;
  is_enabled: boolean;
}

export interface Breakpoint {
  number: number;
  name: string;
  place: [string, number] | null;
  is_watchpoint: boolean;
  is_bound: boolean;
  count: number;
  options: BreakpointOptions;
}

export interface Site {
  file: string;
  line: number;
  label: string;
  work_item: number[] | null;
  /** In the line. */
  span: [number, number] | null;
}

export interface Finding {
  kind: string;
  severity: "error" | "warning";
  message: string;
  sites: Site[];
  notes: string[];
  help: string | null;
  launch: number | null;
}

export interface State {
  version: number;
  target: string;
  run: number;
  is_alive: boolean;
  ending: string | null;
  stop: Stop | null;
  files: string[];
  breakpoints: Breakpoint[];
  findings: Finding[];
  launches: number;
  /** How many of them this run has made. */
  reached: number;
  printed: number;
}

export interface Variable {
  name: string;
  value: string;
  /** Empty if it can't be evaluated. */
  ty: string;
  expression: string;
  members: number;
  elements: number;
  address: number | null;
}

export interface Window {
  first: number;
  pitch: number;
  width: number;
  height: number;
  step: number;
  end: number;
}

export type Property = { Value: string } | { FinalValue: string } | "Line" | "Barrier";
export type GridValue = number | "absent" | "unknown" | "undefined" | "nan" | "infinite" | "failed";

export interface WorkItemGrid {
  cells: GridValue[];
  texts: string[];
  places: Frame[];
  error: string | null;
}

export interface Field {
  path: string;
  offset: number;
  scalar: string;
}

export interface Element {
  name: string;
  bytes: number;
  fields: Field[];
  per_row: number | null;
}

export interface Buffer {
  name: string;
  space: string;
  address: number;
  bytes: number;
  element: Element | null;
}

export interface ElementSlice {
  address: number;
  stride: number;
  bytes: number;
  float: number | null;
}

export interface Bookmark {
  first_group: number;
  tick: number;
  is_store: boolean;
}

export interface Access {
  address: number;
  bytes: number;
  is_atomic: boolean;
  global_id: number[] | null;
  place: Frame | null;
  value: number[] | null;
  is_past: boolean;
  bookmark: Bookmark;
}

export interface Launch {
  number: number;
  shape: { kernel: string; global_size: number[]; local_size: number[] };
}

export interface Output {
  first: number;
  end: number;
  pieces: [string, string][];
  is_cut: boolean;
}

/** By the name that each comes under. */
export interface Answers {
  Variables: Variable[];
  WorkItemGrid: WorkItemGrid;
  Buffers: Buffer[];
  MemoryGrid: { data: string; flags: string };
  History: { accesses: Access[]; reads: number; writes: number };
  RaceAccesses: Access[];
}

type StepKind = "Into" | "Over" | { Out: number };

export type Motion =
  | "Continue"
  | "ReverseContinue"
  | "ToEnd"
  | { Step: StepKind }
  | { ReverseStep: StepKind }
  | { WhoWrote: { frame: number; expression: string } }
  | { Switch: number[] }
  | { ToGridCell: [number[], Property] }
  | { ToBookmark: Bookmark };

export type Question =
  | "Variables"
  | "Buffers"
  | { Inspect: string[] }
  | { Evaluate: { expression: string } }
  | { Children: { expression: string; start: number; count: number } }
  | { WorkItemGrid: [Property, Window] }
  | { MemoryGrid: [ElementSlice, Window] }
  | { History: { address: number; bytes: number } };

export type BreakpointTarget =
  | { Existing: number }
  | { Line: [string, number] }
  | { Function: string }
  | { Memory: [string, number] };

export type Call =
  | "Pause"
  | "Restart"
  | "Kill"
  | "NextLaunch"
  | { Go: { epoch: number; motion: Motion } }
  | { Ask: { epoch: number; frame: number; question: Question } }
  | { RaceAccesses: { epoch: number; finding: number } }
  | { ToLaunch: number }
  | { ToSite: { finding: number; site: number } }
  | { Break: [BreakpointTarget, BreakpointOptions] }
  | { Delete: number }
  | { Source: string }
  | { Output: { from: number } }
  | { Launches: { start: number; count: number } };

/** The error for a call that was meant for an earlier stop. */
export const STALE = "the program has moved on";
