import { closeHoverTooltips, EditorView } from "@codemirror/view";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { state } from "../connection";
import { send } from "../commands";
import type { Stop } from "../protocol";
import { useSource } from "../query";
import { baseName, capitalised, counted, tuple } from "../text";
import { frame, isRunning, reveal, shown, stop } from "../view";
import { clamp, Empty, Pane, Message } from "../widgets/controls";
import { editorState } from "./editor";
import { setMarks } from "./marks";

/** The CSS class and the text of the banner that explains a stop. */
function explain({ cause, position, last_message }: Stop): [string, string] {
  const who = `work-item ${tuple(position.global_id)}`;
  const launch = `launch ${position.launch} of \`${position.kernel}\``;
  if (typeof cause === "string") {
    const words = {
      Entry: `${launch} begins`,
      Step: last_message ?? `stepped ${who}`,
      Switch: last_message ? `${who}: ${last_message}` : `switched to ${who}`,
      Pause: `paused in ${who}`,
      Start: "there is nothing earlier to go back to",
      End: `${launch} has done all its work`,
    };
    return ["plain", words[cause]];
  }
  if ("Breakpoint" in cause) return ["plain", `${who} hit breakpoint ${cause.Breakpoint}`];
  if ("Write" in cause)
    return ["plain", `${who} changed \`${cause.Write.old}\` to \`${cause.Write.new}\``];
  if ("Bookmark" in cause)
    return [
      "plain",
      `${who} ${cause.Bookmark.is_store ? "has just made its store" : "is about to run this line"}`,
    ];
  const finding = cause.Finding === null ? undefined : state.value.findings[cause.Finding];
  return [finding?.severity ?? "error", finding?.message ?? "a finding"];
}

function Banner(): JSX.Element {
  const { is_alive, ending, launches, findings } = state.value;
  const ended = `the program ${ending ?? "was ended"}${launches ? `, with ${counted(findings.length, "finding")}` : ", and launched no kernel"}`;
  const [tone, words] = stop.value
    ? explain(stop.value)
    : ["plain", is_alive ? "waiting for a kernel…" : ended];
  return (
    <div class={`banner ${tone}`} role="status">
      <span class="words" title={words}>
        <Message text={capitalised(words)} />
      </span>
      {isRunning.value && stop.value && <span class="overlay">Running…</span>}
      {!is_alive && (
        <button class="button" onClick={() => send("Restart")}>
          Run again
        </button>
      )}
    </div>
  );
}

function Editor({ file, lines }: { file: string; lines: string[] }): JSX.Element {
  const [box, editor] = [useRef<HTMLDivElement>(null), useRef<EditorView | null>(null)];
  const { breakpoints, findings } = state.value;
  const [at, wanted] = [stop.value?.frames[frame.value]?.[0], shown.value];
  useLayoutEffect(() => {
    editor.current = new EditorView({
      parent: box.current ?? undefined,
      state: editorState(file, []),
    });
    return () => editor.current?.destroy();
  }, []);
  useLayoutEffect(() => editor.current?.setState(editorState(file, lines)), [lines]);
  useLayoutEffect(() => {
    const marks = {
      current: at?.file === file ? { line: at.line, isCaller: frame.value > 0 } : undefined,
      breakpoints: breakpoints.filter(({ place }) => place?.[0] === file),
      sites: findings.flatMap(({ sites }) => sites).filter((site) => site.file === file),
    };
    editor.current?.dispatch({ effects: [setMarks.of(marks), closeHoverTooltips] });
  }, [lines, at, breakpoints, findings]);
  useLayoutEffect(() => {
    const view = editor.current;
    if (!view || wanted?.file !== file) return;
    const { from, text } = view.state.doc.line(clamp(wanted.line, 1, view.state.doc.lines));
    const [block, { scrollTop, clientHeight }] = [view.lineBlockAt(from), view.scrollDOM];
    const isNear =
      block.top > scrollTop - 2 * block.height &&
      block.top < scrollTop + clientHeight + block.height;
    const effects = EditorView.scrollIntoView(from, {
      y: isNear ? "nearest" : "center",
      yMargin: 48,
    });
    view.dispatch({ selection: { anchor: from + Math.max(0, text.search(/\S/)) }, effects });
  }, [lines, wanted]);
  return <div ref={box} class="editor" />;
}

export function SourcePane(): JSX.Element {
  const { files, is_alive } = state.value;
  const { value: lines, tag, error } = useSource(shown.value?.file ?? files[0]);
  const file = tag?.[0];
  const choices = [...new Set([...files, ...(file ? [file] : [])])];
  const head = (
    <>
      {choices.length > 1 ? (
        <select
          aria-label="File"
          value={file}
          onChange={(event) => reveal(event.currentTarget.value, 1)}
        >
          {choices.map((name) => (
            <option key={name} value={name} title={name}>
              {choices.filter((it) => baseName(it) === baseName(name)).length > 1
                ? name
                : baseName(name)}
            </option>
          ))}
        </select>
      ) : (
        <h2 class="file" title={file}>
          {file ? baseName(file) : "Source"}
        </h2>
      )}
      <span class="spacer" />
    </>
  );
  const hasNoLines = stop.value?.frames.length === 0;
  const reason = hasNoLines
    ? "this kernel has no debug information; build it with `-g -O0`"
    : error;
  return (
    <Pane name="Source" class="source" head={head}>
      <Banner />
      {lines && file && !hasNoLines ? (
        <Editor file={file} lines={lines} />
      ) : (
        <Empty>
          <Message text={capitalised(reason ?? (is_alive ? "" : "no source is known"))} />
        </Empty>
      )}
    </Pane>
  );
}
