import type { JSX } from "preact";
import { type Action, BACKWARD, LAUNCH_ACTIONS, FORWARD } from "./actions";
import { state, withToken } from "./connection";
import { go } from "./commands";
import { isDark } from "./plane/colours";
import { tuple } from "./text";
import { errorMessage, isRunning, showsHelp, stop, theme } from "./view";
import { TextField } from "./widgets/controls";
import { IconButton } from "./widgets/Icon";

function Tools({ actions, class: kind }: { actions: Action[]; class: string }): JSX.Element {
  return (
    <div class={`tools ${kind}`}>
      {actions.map(({ name, icon = "play", keys, isEnabled, run }) => (
        <IconButton
          key={name}
          icon={icon}
          label={name}
          shortcut={keys[0]}
          isDisabled={isEnabled?.() === false}
          onClick={run}
        />
      ))}
    </div>
  );
}

function switchTo(text: string): void {
  const words = text.split(/[\s(),]+/).filter(Boolean);
  if (words.length && words.every((word) => /^\d{1,15}$/.test(word)))
    void go({ Switch: words.map(Number) });
  else errorMessage.value = { text: "a global id is one to three whole numbers, such as `3, 1`" };
}

export function Toolbar(): JSX.Element {
  const position = stop.value?.position;
  const status = isRunning.value ? "running" : position ? "stopped" : "ended";
  return (
    <header class="toolbar">
      <h1 title={state.value.target}>
        <img src={withToken("icon.svg")} alt="" />
        clscope
        <span>{state.value.target.replace(/(^| )\/\S*\//g, "$1")}</span>
      </h1>
      <Tools actions={BACKWARD} class="backward" />
      <Tools actions={FORWARD} class="forward" />
      <Tools actions={LAUNCH_ACTIONS} class="far" />
      <div class="position" data-status={status} data-epoch={state.value.stop?.epoch}>
        {position && (
          <>
            <code title={position.kernel}>{position.kernel}</code>
            <label for="work-item">work-item</label>
            <TextField
              id="work-item"
              label="Global id"
              value={position.global_id.join(", ")}
              onEnter={switchTo}
            />
            <span>
              local {tuple(position.local_id)} in group {tuple(position.group_id)}
            </span>
          </>
        )}
      </div>
      <IconButton
        icon="theme"
        label="Change the theme"
        onClick={() => (theme.value = isDark.value ? "light" : "dark")}
      />
      <IconButton icon="help" label="Keys" shortcut="?" onClick={() => (showsHelp.value = true)} />
    </header>
  );
}
