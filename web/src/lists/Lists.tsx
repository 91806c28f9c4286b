import type { JSX } from "preact";
import { state } from "../connection";
import type { Buffer } from "../protocol";
import { type Tab, tab } from "../view";
import { arrow, Pane } from "../widgets/controls";
import { Accesses } from "./Accesses";
import { Findings } from "./Findings";
import { Launches } from "./Launches";
import { hasUnread, Output } from "./Output";

const TABS: Tab[] = ["Findings", "Accesses", "Launches", "Output"];

function onKeyDown(event: KeyboardEvent): void {
  const next = TABS.at((TABS.indexOf(tab.value) + (arrow(event, 0)?.[0] ?? 0)) % TABS.length);
  if (!next || next === tab.value) return;
  tab.value = next;
  document.getElementById(`tab-${next}`)?.focus();
}

export function Lists({ buffers }: { buffers: Buffer[] }): JSX.Element {
  const { findings, launches } = state.value;
  const badges = {
    Findings: findings.length > 0 && <span class="badge error">{findings.length}</span>,
    Accesses: null,
    Launches: launches > 0 && <span class="badge">{launches.toLocaleString("en")}</span>,
    Output: hasUnread.value && <span class="badge dot" />,
  };
  const head = (
    <div class="tabs spacer" role="tablist" onKeyDown={onKeyDown}>
      {TABS.map((name) => (
        <button
          key={name}
          id={`tab-${name}`}
          role="tab"
          aria-selected={name === tab.value}
          tabIndex={name === tab.value ? 0 : -1}
          onClick={() => (tab.value = name)}
        >
          {name} {badges[name]}
        </button>
      ))}
    </div>
  );
  return (
    <Pane name="Lists" class="lists" head={head}>
      <div class="contents" role="tabpanel" aria-labelledby={`tab-${tab.value}`}>
        {tab.value === "Findings" && <Findings buffers={buffers} />}
        {tab.value === "Accesses" && <Accesses buffers={buffers} />}
        {tab.value === "Launches" && <Launches />}
        {tab.value === "Output" && <Output />}
      </div>
    </Pane>
  );
}
