import type { JSX } from "preact";
import type { Buffer, Position } from "../protocol";
import { bufferName, errorMessage, pickCell, stop } from "../view";
import { Choice, Empty, TextField, Pane, WidthField } from "../widgets/controls";
import {
  choicesFor,
  choose,
  chosenBuffer,
  countOf,
  elementOf,
  MODES,
  naturalWidth,
  initialWidth,
} from "./format";
import { fadesUnchanged, Picture } from "./Picture";
import { TYPES } from "./scalars";
import { Table } from "./Table";

const TABLE_WIDTH = 4;

function Viewer({
  buffer,
  buffers,
  position,
}: {
  buffer: Buffer;
  buffers: Buffer[];
  position: Position;
}): JSX.Element {
  const [choices, element, count] = [choicesFor(buffer), elementOf(buffer), countOf(buffer)];
  const mode = choices.mode ?? (element.name === "texel" ? "Image" : "Heat map");
  const field = element.fields[choices.field ?? 0] ?? element.fields[0];
  const [isPicture, hasFields] = [
    mode === "Heat map" || mode === "Image",
    element.fields.length > 1,
  ];
  const usual = isPicture
    ? initialWidth(buffer, position)
    : (naturalWidth(buffer, position) ?? TABLE_WIDTH);
  const width = Math.max(1, Math.min(choices.width ?? usual, count));
  const goTo = (text: string): void => {
    const index = text ? Number(text) : NaN;
    if (Number.isInteger(index) && index >= 0 && index < count)
      pickCell(buffer, index * element.bytes + field.offset, field.scalar);
    else errorMessage.value = { text: `\`${buffer.name}\` has indices from 0 to ${count - 1}` };
  };
  const head = (
    <>
      <h2>Buffer</h2>
      <select
        class="code"
        aria-label="Buffer"
        value={buffer.name}
        onChange={(event) => (bufferName.value = event.currentTarget.value)}
      >
        {buffers.map(({ name, address }) => (
          <option key={address} value={name}>
            {name}
          </option>
        ))}
      </select>
      <span class="spacer" />
      <Choice
        label="View"
        options={MODES}
        value={mode}
        onChange={(mode) => choose(buffer, { mode })}
      />
    </>
  );
  return (
    <Pane name="Buffer" class="buffer" head={head}>
      <div class="options">
        <select
          class="code"
          aria-label="Type"
          value={choices.type ?? ""}
          onChange={(event) => choose(buffer, { type: event.currentTarget.value, field: 0 })}
        >
          <option value="">
            {buffer.element?.fields.length ? buffer.element.name : `${elementOf(buffer, "").name}?`}
          </option>
          <optgroup label="Read as">
            {TYPES.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </optgroup>
        </select>
        {hasFields && isPicture && (
          <select
            class="code"
            aria-label="Field"
            value={choices.field ?? 0}
            onChange={(event) => choose(buffer, { field: Number(event.currentTarget.value) })}
          >
            {element.fields.map(({ path }, index) => (
              <option key={path} value={index}>
                {path}
              </option>
            ))}
          </select>
        )}
        {(isPicture || (mode === "Table" && !hasFields)) && (
          <WidthField
            chosen={choices.width ?? null}
            usual={width}
            onChange={(width) => choose(buffer, { width })}
          />
        )}
        <TextField class="narrow" label="Go to an index" placeholder="Index" onEnter={goTo} />
        <span class="spacer" />
        {isPicture && (
          <label title="Fade the cells that this launch has not changed">
            <input
              type="checkbox"
              checked={fadesUnchanged.value}
              onChange={(event) => (fadesUnchanged.value = event.currentTarget.checked)}
            />
            Changes
          </label>
        )}
      </div>
      {count === 0 && mode !== "Hex" ? (
        <Empty>The buffer is smaller than one {element.name}.</Empty>
      ) : isPicture ? (
        <Picture {...{ buffer, field, width }} isImage={mode === "Image"} />
      ) : (
        <Table
          key={`${buffer.name} ${mode}`}
          buffer={buffer}
          width={mode === "Hex" ? null : width}
        />
      )}
    </Pane>
  );
}

export function BufferPane({ buffers }: { buffers: Buffer[] }): JSX.Element {
  const buffer = chosenBuffer(buffers);
  if (buffer && stop.value)
    return <Viewer buffer={buffer} buffers={buffers} position={stop.value.position} />;
  return (
    <Pane name="Buffer" class="buffer" head={<h2 class="spacer">Buffer</h2>}>
      <Empty>
        {stop.value
          ? "This kernel has no buffers."
          : "Memory shows here while a kernel is stopped."}
      </Empty>
    </Pane>
  );
}
