// One table gives the toolbar, the keys and their help.

import { state } from "./connection";
import { go, leaving, order } from "./orders";
import type { Motion } from "./protocol";
import { frame, isRunning, isStopped, maximised, showsHelp, stop, type Tab, tab } from "./view";
import type { IconName } from "./widgets/Icon";

export interface Action {
  name: string;
  /** A capital letter is typed with Shift. */
  keys: string[];
  icon?: IconName;
  isEnabled?: () => boolean;
  run: () => unknown;
}

const canMove = (): boolean => isStopped.value || leaving.value !== null;
const hasCaller = (): boolean => canMove() && frame.value + 1 < (stop.value?.frames.length ?? 0);

function moving(name: string, icon: IconName, keys: string[], motion: Motion): Action {
  return { name, icon, keys, isEnabled: canMove, run: () => go(motion) };
}

export const BACKWARD: Action[] = [
  moving("Continue backwards", "reverse", ["Shift+F5", "C"], "ReverseContinue"),
  moving("Step back", "back", ["Shift+F10", "N"], { ReverseStep: "Over" }),
  moving("Step back into calls", "backInto", ["S"], { ReverseStep: "Into" }),
];

export const FORWARD: Action[] = [
  moving("Continue", "play", ["F5", "F8", "c"], "Continue"),
  {
    name: "Pause",
    icon: "pause",
    keys: ["F6", "p"],
    isEnabled: () => isRunning.value,
    run: () => order("Pause"),
  },
  moving("Step over", "over", ["F10", "n"], { Step: "Over" }),
  moving("Step into", "into", ["F11", "s"], { Step: "Into" }),
  {
    name: "Step out",
    icon: "out",
    keys: ["Shift+F11", "f"],
    isEnabled: hasCaller,
    run: () => go({ Step: { Out: frame.value } }),
  },
];

export const FAR: Action[] = [
  moving("Run to the end of the launch", "end", ["e"], "ToEnd"),
  {
    name: "Next launch",
    icon: "next",
    keys: ["l"],
    isEnabled: canMove,
    run: () => order("NextLaunch"),
  },
  { name: "Restart", icon: "restart", keys: ["R"], run: () => order("Restart") },
  {
    name: "End the program",
    icon: "stop",
    keys: ["K"],
    isEnabled: () => state.value.is_alive,
    run: () => order("Kill"),
  },
];

function focusing(name: string, key: string, selector: string, opens?: Tab): Action {
  const run = (): void => {
    if (opens) tab.value = opens;
    if (!document.querySelector(selector)?.closest(".maximised")) maximised.value = null;
    requestAnimationFrame(() => document.querySelector<HTMLElement>(selector)?.focus());
  };
  return { name, keys: [key], run };
}

export const ELSEWHERE: Action[] = [
  {
    name: "Back to the call",
    keys: ["F"],
    isEnabled: hasCaller,
    run: () => go({ ReverseStep: { Out: frame.value } }),
  },
  focusing("Source", "1", ".cm-content"),
  focusing("Locals", "2", ".side .heading"),
  focusing("Work-items", "3", ".grid canvas"),
  focusing("Buffer", "4", ".buffer :is(canvas, [role=grid])"),
  focusing("Findings", "5", "#tab-Findings", "Findings"),
  focusing("Accesses", "6", "#tab-Accesses", "Accesses"),
  focusing("Launches", "7", "#tab-Launches", "Launches"),
  focusing("Output", "8", "#tab-Output", "Output"),
  focusing("Choose a work-item by its id", "#", "#work-item"),
  focusing("Colour work-items by an expression", "=", "#grid-expression"),
  { name: "This help", keys: ["?"], run: () => (showsHelp.value = true) },
];

export function onKey(event: KeyboardEvent): void {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = event.target as HTMLElement;
  const isCharacter = event.key.length === 1;
  if (
    target.closest("dialog") ||
    (isCharacter && target.matches("input:not([type=checkbox], [type=range]), select"))
  )
    return;
  if (event.key === "Escape") {
    if (target.matches("input")) target.blur();
    else maximised.value = null;
  }
  const key = event.shiftKey && !isCharacter ? `Shift+${event.key}` : event.key;
  const action = [BACKWARD, FORWARD, FAR, ELSEWHERE].flat().find(({ keys }) => keys.includes(key));
  if (!action) return;
  event.preventDefault();
  if (action.isEnabled?.() ?? true) action.run();
}
