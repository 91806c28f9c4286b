import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { call, state } from "../connection";
import { addBreakpoint, editBreakpoint, order } from "../orders";
import type { Breakpoint, Subject, Terms } from "../protocol";
import { baseName, capitalised } from "../text";
import { editing, reveal, shown } from "../view";
import { Dialog, Entry, Prose } from "../widgets/controls";
import { Tool } from "../widgets/Icon";

function Row({ breakpoint }: { breakpoint: Breakpoint }): JSX.Element {
  const { number, name, place, terms, count, is_bound, is_watchpoint } = breakpoint;
  const enable = (is_enabled: boolean) =>
    order({ Break: [{ Existing: number }, { ...terms, is_enabled }] });
  const detail = [
    is_watchpoint && "changes",
    terms.condition && `if ${terms.condition}`,
    terms.hits && `hit ${terms.hits}`,
    terms.log && `logs ${terms.log}`,
  ];
  return (
    <li
      class="row"
      title={is_bound ? name : "No kernel that has been launched so far has code here"}
    >
      <input
        type="checkbox"
        aria-label={`Enable ${name}`}
        checked={terms.is_enabled}
        onChange={(event) => enable(event.currentTarget.checked)}
      />
      <button class={`name ${is_bound ? "" : "faint"}`} onClick={() => place && reveal(...place)}>
        {place ? baseName(name) : name}
      </button>
      <span class="value faint">{detail.filter(Boolean).join(", ")}</span>
      {count > 0 && (
        <span class="badge" title="Hits">
          {count}
        </span>
      )}
      <span class="extras">
        <Tool icon="edit" label={`Edit ${name}`} onClick={() => editBreakpoint(breakpoint)} />
        <Tool icon="close" label={`Remove ${name}`} onClick={() => order({ Delete: number })} />
      </span>
    </li>
  );
}

function subjectOf(text: string): Subject {
  const [, file = shown.value?.file, line] = /^(?:(.+):)?(\d{1,9})$/.exec(text) ?? [];
  return file && line ? { Line: [file, Number(line)] } : { Function: text };
}

export function Breakpoints(): JSX.Element {
  return (
    <>
      <ul aria-label="Breakpoints">
        {state.value.breakpoints.map((it) => (
          <Row key={it.number} breakpoint={it} />
        ))}
      </ul>
      <Entry
        class="adder"
        label="Add a breakpoint"
        placeholder="Add a function or file:line"
        onEnter={(text) => text && addBreakpoint(subjectOf(text))}
      />
    </>
  );
}

const FIELDS = [
  ["condition", "Stop only if", "get_global_id(0) == 7 && isnan(sum)"],
  ["hits", "Only at these hits", "3, >= 3 or % 10"],
  ["log", "Log this instead of stopping", "i is {i}"],
] as const;

export function BreakpointDialog(props: {
  name: string;
  subject: Subject;
  terms: Terms;
}): JSX.Element {
  const [terms, setTerms] = useState(props.terms);
  const [error, setError] = useState("");
  const close = (): void => void (editing.value = null);
  const submit = (event: Event): void => {
    event.preventDefault();
    call({ Break: [props.subject, terms] }).then(close, (failure: Error) =>
      setError(failure.message),
    );
  };
  return (
    <Dialog title={`Breakpoint at ${baseName(props.name)}`} onClose={close}>
      <form onSubmit={submit}>
        {FIELDS.map(([field, label, example]) => (
          <label key={field}>
            {label}
            <input
              spellcheck={false}
              placeholder={example}
              value={terms[field]}
              onInput={(event) => setTerms({ ...terms, [field]: event.currentTarget.value })}
            />
          </label>
        ))}
        <footer>
          <span class="failure" role="alert">
            <Prose text={capitalised(error)} />
          </span>
          <button class="button primary">Set</button>
        </footer>
      </form>
    </Dialog>
  );
}
