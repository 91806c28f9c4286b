import { Fragment, type JSX } from "preact";
import { BACKWARD, OTHER_ACTIONS, LAUNCH_ACTIONS, FORWARD } from "./actions";
import { withToken } from "./connection";
import { showsHelp } from "./view";
import { Dialog } from "./widgets/controls";

type Line = { name: string; keys: string[] };

const lines = (all: Record<string, string>): Line[] =>
  Object.entries(all).map(([keys, name]) => ({ name, keys: keys.split(" ") }));

const TOPICS: Record<string, Line[]> = {
  Moving: [...FORWARD, ...BACKWARD, OTHER_ACTIONS[0], ...LAUNCH_ACTIONS],
  Panes: OTHER_ACTIONS.slice(1),
  "In the source": lines({
    "F9 b": "Breakpoint",
    "Shift+F9 B": "Breakpoint with a condition",
    v: "Show the value",
    w: "Watch it",
    g: "Colour work-items by it",
    "Ctrl+F": "Find",
  }),
  "In a picture or table": lines({
    "← ↑ → ↓": "Move",
    Enter: "Choose the cell",
    "+ -": "Zoom",
    Home: "Fit",
  }),
  "On a variable": lines({ "← →": "Fold or unfold", Enter: "Change it" }),
};

export function Help(): JSX.Element {
  return (
    <Dialog title="Keys" onClose={() => (showsHelp.value = false)}>
      <div class="help">
        {Object.entries(TOPICS).map(([topic, all]) => (
          <section key={topic}>
            <h3>{topic}</h3>
            <dl>
              {all.map(({ name, keys }) => (
                <Fragment key={name}>
                  <dt>{name}</dt>
                  <dd>
                    {keys.map((key) => (
                      <kbd key={key}>{key}</kbd>
                    ))}
                  </dd>
                </Fragment>
              ))}
            </dl>
          </section>
        ))}
      </div>
      <a href={withToken("licences.txt")} target="_blank">
        Licences of this page's libraries
      </a>
    </Dialog>
  );
}
