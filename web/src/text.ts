// Formats numbers and names for display.

export const tuple = (ids: number[]): string => `(${ids.join(", ")})`;
export const product = (sizes: number[]): number => sizes.reduce((all, size) => all * size, 1);
export const baseName = (file: string): string => file.slice(file.lastIndexOf("/") + 1);
export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function byteSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 3);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KB", "MB", "GB"][power]}`;
}

/** Formats a number, rounded to fit in `room` characters if possible. */
export function abbreviate(value: number, room: number): string {
  let text = String(value);
  for (let digits = Math.min(room, 7); text.length > room && digits > 0; digits--) {
    const rounded = Number(value.toPrecision(digits));
    const isExact = !Number.isInteger(value) || rounded === value;
    text =
      isExact && String(rounded).length <= room
        ? String(rounded)
        : rounded.toExponential().replace("+", "");
  }
  return text;
}
