// Finds the expression under the pointer or the cursor in the source.

import type { EditorState } from "@codemirror/state";

export interface PointedExpression {
  from: number;
  to: number;
  /** The candidate expressions, with the likeliest first. */
  expressions: string[];
}

const BRACKETS = String.raw`\[(?:[^[\]]|\[[^[\]]*\])*\]`;
const OWNERS = new RegExp(String.raw`(?:[A-Za-z_]\w*(?:${BRACKETS})*(?:\.|->))*$`);
const SUFFIX = new RegExp(String.raw`^(?:(?:${BRACKETS})+|\([^()]*\))`);
const MAX_CONTEXT_CHARACTERS = 200;

export function pointedAt(state: EditorState, position: number): PointedExpression | null {
  const { from, to, empty } = state.selection.main;
  if (!empty && from <= position && position <= to)
    return { from, to, expressions: [state.sliceDoc(from, to).trim()] };
  const [word, line] = [state.wordAt(position), state.doc.lineAt(position)];
  if (!word || /\d/.test(state.sliceDoc(word.from, word.from + 1))) return null;
  const owners =
    OWNERS.exec(
      state.sliceDoc(Math.max(line.from, word.from - MAX_CONTEXT_CHARACTERS), word.from),
    )?.[0] ?? "";
  const suffix =
    SUFFIX.exec(
      state.sliceDoc(word.to, Math.min(line.to, word.to + MAX_CONTEXT_CHARACTERS)),
    )?.[0] ?? "";
  const name = owners + state.sliceDoc(word.from, word.to);
  const expressions = suffix ? [name + suffix, name] : [name];
  return { from: word.from - owners.length, to: word.to + suffix.length, expressions };
}
