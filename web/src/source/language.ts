// Highlighting for OpenCL C and C++, also where they are strings in Python.

import {
  HighlightStyle,
  StreamLanguage,
  type StreamParser,
  syntaxHighlighting,
} from "@codemirror/language";
import { clike } from "@codemirror/legacy-modes/mode/clike";
import { python } from "@codemirror/legacy-modes/mode/python";
import type { Extension } from "@codemirror/state";
import { tags } from "@lezer/highlight";

const set = (words: string[]): Record<string, boolean> =>
  Object.fromEntries(words.map((word) => [word, true]));
const QUALIFIERS =
  "kernel global local constant private generic read_only write_only read_write".split(" ");
const KEYWORDS =
  `auto break case catch class const constexpr continue default delete do else enum extern for goto
  if inline namespace new operator public restrict return sizeof static struct switch template this throw try
  typedef typename union using volatile while`.split(/\s+/);
const SCALARS = "char uchar short ushort int uint long ulong half float double".split(" ");
const TYPES =
  "void bool signed unsigned size_t ptrdiff_t event_t sampler_t image1d_t image2d_t image3d_t".split(
    " ",
  );

const kernels = clike({
  name: "opencl",
  keywords: set([...KEYWORDS, ...QUALIFIERS.flatMap((word) => [word, `__${word}`])]),
  types: set([
    ...TYPES,
    ...SCALARS.flatMap((name) => ["", 2, 3, 4, 8, 16].map((lanes) => name + lanes)),
  ]),
  atoms: set(["true", "false", "NULL", "nullptr", "NAN", "INFINITY"]),
  hooks: {
    "#": (stream: { match(pattern: RegExp): unknown }) =>
      stream.match(/\s*\w+(\s*<.*>)?/) && "meta",
  },
});

/** The C mode, with separate styles for calls and for macros. */
const cFamily: StreamParser<unknown> = {
  ...kernels,
  token(stream, state) {
    const style = kernels.token(stream, state);
    if (style !== "variable") return style;
    if (stream.match(/^\s*\(/, false)) return "variableName.function";
    return /^[A-Z][A-Z\d_]+$/.test(stream.current()) ? "atom" : style;
  },
};

/** The Python mode. Text in triple quotes is highlighted as a kernel, unless it is a docstring. */
const host: StreamParser<{ outer: unknown; inner: unknown; quotes: string; last: string }> = {
  startState: (unit) => ({
    outer: python.startState?.(unit),
    inner: kernels.startState?.(unit),
    quotes: "",
    last: "",
  }),
  copyState: (state) => ({ ...state, outer: copyOf(state.outer), inner: copyOf(state.inner) }),
  token(stream, state) {
    if (state.quotes) {
      if (!stream.match(state.quotes)) return cFamily.token(stream, state.inner);
      state.quotes = "";
      return "string";
    }
    const opening = /[=(,+]$/.test(state.last) && stream.match(/^[rf]{0,2}("{3}|'{3})/i);
    if (Array.isArray(opening)) [state.quotes, state.last] = [opening[1], ""];
    if (opening) return "string";
    const style = python.token(stream, state.outer);
    if (style !== "comment")
      state.last = style === "string" ? "" : stream.current().trim() || state.last;
    return style;
  },
};

/** Copies a mode's state. Two levels are enough, because the modes change nothing deeper. */
function copyOf(state: unknown): unknown {
  const fields = Object.entries(state as object);
  return Object.fromEntries(
    fields.map(([name, value]) => [name, Array.isArray(value) ? [...value] : value]),
  );
}

const highlighting = syntaxHighlighting(
  HighlightStyle.define([
    { tag: [tags.keyword, tags.meta], class: "keyword" },
    { tag: tags.typeName, class: "type" },
    { tag: [tags.number, tags.atom], class: "number" },
    { tag: tags.string, class: "string" },
    { tag: tags.comment, class: "comment" },
    {
      tag: [tags.function(tags.variableName), tags.definition(tags.variableName)],
      class: "function",
    },
  ]),
);

export function language(file: string): Extension {
  return [
    file.endsWith(".py") ? StreamLanguage.define(host) : StreamLanguage.define(cFamily),
    highlighting,
  ];
}
