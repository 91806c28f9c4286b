// The read-only editor, with its keys, its gutter and values on hover.

import { standardKeymap } from "@codemirror/commands";
import { search, searchKeymap } from "@codemirror/search";
import { EditorState } from "@codemirror/state";
import {
  activateHover,
  type BlockInfo,
  closeHoverTooltips,
  type Command,
  EditorView,
  highlightSpecialChars,
  hoverTooltip,
  keymap,
  lineNumbers,
  type Tooltip,
} from "@codemirror/view";
import { render } from "preact";
import { fetchReply, state } from "../connection";
import { editBreakpointAt, toggleBreakpoint } from "../commands";
import { colourBy, frame, watch } from "../view";
import { IconButton } from "../widgets/Icon";
import { pointedAt } from "./expressions";
import { language } from "./language";
import { marks } from "./marks";

async function valueAt(view: EditorView, position: number): Promise<Tooltip | null> {
  const [pointed, epoch] = [pointedAt(view.state, position), state.peek().stop?.epoch];
  if (!pointed || epoch === undefined) return null;
  const question = { Inspect: pointed.expressions };
  const answer = await fetchReply("Variables", {
    Ask: { epoch, frame: frame.peek(), question },
  }).catch(() => null);
  const known = answer?.filter(({ ty }) => ty);
  if (!known?.length) return null;
  const dom = document.createElement("div");
  dom.className = "hover";
  const rows = known.map(({ name, value, ty }) => (
    <div key={name}>
      <span class="name">{name}</span>
      <span class="value">{value}</span>
      <span class="ty">{ty}</span>
      <IconButton icon="eye" label="Watch it" onClick={() => watch(name)} />
      <IconButton icon="grid" label="Colour work-items by it" onClick={() => colourBy(name)} />
    </div>
  ));
  render(rows, dom);
  return { pos: pointed.from, end: pointed.to, above: true, create: () => ({ dom }) };
}

export function editorState(file: string, lines: string[]): EditorState {
  const onLine =
    (act: (file: string, line: number) => void): Command =>
    ({ state }) => {
      act(file, state.doc.lineAt(state.selection.main.head).number);
      return true;
    };
  const onExpression =
    (act: (expression: string) => void): Command =>
    ({ state }) => {
      pointedAt(state, state.selection.main.head)?.expressions.slice(0, 1).forEach(act);
      return true;
    };
  const showValue: Command = (view) => {
    activateHover(view, view.state.selection.main.head, 1, {
      until: (it) => it.selection !== undefined,
    });
    return true;
  };
  const onGutter = (view: EditorView, block: BlockInfo, event: Event): boolean => {
    const edits = event.type === "contextmenu" || (event as MouseEvent).shiftKey;
    (edits ? editBreakpointAt : toggleBreakpoint)(file, view.state.doc.lineAt(block.from).number);
    return true;
  };
  const nonce = document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")?.content ?? "";
  return EditorState.create({
    doc: lines.join("\n"),
    extensions: [
      EditorState.readOnly.of(true),
      EditorState.lineSeparator.of("\n"),
      EditorView.cspNonce.of(nonce),
      EditorView.contentAttributes.of({ "aria-label": "Source text" }),
      lineNumbers({ domEventHandlers: { click: onGutter, contextmenu: onGutter } }),
      highlightSpecialChars(),
      language(file),
      marks,
      search({ top: true }),
      hoverTooltip(valueAt, { hoverTime: 200 }),
      keymap.of([
        ...["F9", "b"].map((key) => ({ key, run: onLine(toggleBreakpoint) })),
        ...["Shift-F9", "B"].map((key) => ({ key, run: onLine(editBreakpointAt) })),
        { key: "v", run: showValue },
        { key: "w", run: onExpression(watch) },
        { key: "g", run: onExpression(colourBy) },
        { key: "Escape", run: (view) => (view.dispatch({ effects: closeHoverTooltips }), false) },
        ...searchKeymap,
        ...standardKeymap,
      ]),
    ],
  });
}
