// What the editor shows on top of the text: the stop, breakpoints and findings.

import { RangeSet, StateEffect, StateField, type Text } from "@codemirror/state";
import {
  Decoration,
  type DecorationSet,
  EditorView,
  GutterMarker,
  gutterLineClass,
} from "@codemirror/view";
import type { Breakpoint, Site } from "../protocol";

export interface Marks {
  /** The line of the selected frame. */
  current?: { line: number; isCaller: boolean };
  breakpoints: Breakpoint[];
  sites: Site[];
}

class GutterClass extends GutterMarker {
  constructor(override readonly elementClass: string) {
    super();
  }
}

export const setMarks = StateEffect.define<Marks>();

function classOf({ is_bound, options }: Breakpoint): string {
  const kind = options.log ? "logs" : options.condition || options.hits ? "conditional" : "";
  return `breakpoint ${kind} ${is_bound && options.is_enabled ? "" : "idle"}`;
}

function build(
  text: Text,
  { current, breakpoints, sites }: Marks,
): [DecorationSet, RangeSet<GutterMarker>] {
  const lineAt = (number = 0) => (number >= 1 && number <= text.lines ? [text.line(number)] : []);
  const here = lineAt(current?.line).map(({ from }) =>
    Decoration.line({ class: current?.isCaller ? "caller-line" : "current-line" }).range(from),
  );
  const faults = sites.flatMap(({ line, span, label }) =>
    lineAt(line).flatMap(({ from, length }) => {
      const mark = Decoration.mark({ class: "fault", attributes: { title: label } });
      return span && span[0] < span[1] && span[1] <= length
        ? mark.range(from + span[0], from + span[1])
        : [];
    }),
  );
  const dots = breakpoints.flatMap((it) =>
    lineAt(it.place?.[1]).map(({ from }) => new GutterClass(classOf(it)).range(from)),
  );
  const number = lineAt(current?.line).map(({ from }) =>
    new GutterClass("current-number").range(from),
  );
  return [Decoration.set([...here, ...faults], true), RangeSet.of([...dots, ...number], true)];
}

export const marks = StateField.define<[DecorationSet, RangeSet<GutterMarker>]>({
  create: () => [Decoration.none, RangeSet.empty],
  update(old, { effects, newDoc }) {
    const effect = effects.findLast((it) => it.is(setMarks));
    return effect ? build(newDoc, effect.value) : old;
  },
  provide: (field) => [
    EditorView.decorations.from(field, ([decorations]) => decorations),
    gutterLineClass.from(field, ([, gutter]) => gutter),
  ],
});
