import { effect } from "@preact/signals";
import { type JSX, render } from "preact";
import { useEffect } from "preact/hooks";
import { onKey } from "./actions";
import { BufferPane } from "./buffer/BufferPane";
import { follow, isConnected, state } from "./connection";
import { GridPane } from "./grid/GridPane";
import { Help } from "./Help";
import { Lists } from "./lists/Lists";
import { useAnswer } from "./query";
import { BreakpointDialog } from "./side/Breakpoints";
import { Side } from "./side/Side";
import { SourcePane } from "./source/SourcePane";
import "./styles/index.css";
import { capitalised } from "./text";
import { Toolbar } from "./Toolbar";
import { complaint, editing, isRunning, kept, maximised, showsHelp, stop, theme } from "./view";
import { Prose } from "./widgets/controls";
import { Splitter } from "./widgets/Splitter";

const COMPLAINT_MS = 6000;
const [sideShare, codeShare, sourceShare, gridShare] = Object.entries({
  side: 19,
  code: 54,
  source: 58,
  grid: 52,
}).map(([name, share]) => kept(`${name}-share`, share, localStorage));

function Complaint(): JSX.Element {
  const text = isConnected.value
    ? complaint.value?.text
    : "the debugger has ended, or can't be reached";
  useEffect(() => {
    const timer = setTimeout(() => (complaint.value = null), COMPLAINT_MS);
    return () => clearTimeout(timer);
  }, [complaint.value]);
  return (
    <div class="complaint" role="alert">
      {text && <Prose text={capitalised(text)} />}
    </div>
  );
}

function App(): JSX.Element {
  const { value: known, isBusy } = useAnswer("Buffers", "Buffers");
  const buffers = (stop.value && known) ?? [];
  return (
    <>
      <Toolbar />
      <main
        aria-busy={isBusy}
        class={`beside ${isRunning.value ? "running" : ""} ${maximised.value ? "has-maximised" : ""}`}
        style={{ "--share": `${sideShare.value}%` }}
      >
        <Side buffers={buffers} />
        <Splitter label="Width of the side bar" share={sideShare} isUpright />
        <div class="beside" style={{ "--share": `${codeShare.value}%` }}>
          <div class="stacked" style={{ "--share": `${sourceShare.value}%` }}>
            <SourcePane />
            <Splitter label="Height of the source" share={sourceShare} />
            <Lists buffers={buffers} />
          </div>
          <Splitter label="Width of the source" share={codeShare} isUpright />
          <div class="stacked" style={{ "--share": `${gridShare.value}%` }}>
            <GridPane />
            <Splitter label="Height of the work-items" share={gridShare} />
            <BufferPane buffers={buffers} />
          </div>
        </div>
      </main>
      {editing.value && <BreakpointDialog {...editing.value} />}
      {showsHelp.value && <Help />}
      <Complaint />
    </>
  );
}

effect(() => void (document.documentElement.style.colorScheme = theme.value ?? "light dark"));
effect(() => void (document.title = `${state.value.target} · clscope`));
document.addEventListener("keydown", onKey);
render(<App />, document.body);
void follow();
