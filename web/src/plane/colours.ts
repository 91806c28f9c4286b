// The colours of cells. They are defined here because a canvas can't use the style sheet.

import { computed, signal } from "@preact/signals";
import { theme } from "../view";

export type Colour = readonly [number, number, number];

const media = matchMedia("(prefers-color-scheme: dark)");
const prefersDark = signal(media.matches);
media.addEventListener("change", () => (prefersDark.value = media.matches));
export const isDark = computed(() => (theme.value ? theme.value === "dark" : prefersDark.value));

export const css = (colour: Colour): string => `rgb(${colour.map(Math.round).join(" ")})`;
export const isBright = ([red, green, blue]: Colour): boolean =>
  0.3 * red + 0.59 * green + 0.11 * blue > 140;

export function mix(from: Colour, to: Colour, share: number): Colour {
  const channel = (index: number): number => from[index] + (to[index] - from[index]) * share;
  return [channel(0), channel(1), channel(2)];
}

/** Based on viridis, which brightens evenly and leaves red free to mark errors. */
export const RAMP: Colour[] = [
  [70, 40, 122],
  [59, 82, 139],
  [44, 114, 142],
  [33, 145, 140],
  [40, 174, 128],
  [94, 201, 98],
  [173, 220, 48],
  [250, 231, 60],
];

export function heat(share: number): Colour {
  const place = share * (RAMP.length - 1);
  const below = Math.min(Math.floor(place), RAMP.length - 2);
  return mix(RAMP[below], RAMP[below + 1], place - below);
}

export const CATEGORIES: Colour[] = [
  [59, 130, 246],
  [245, 158, 11],
  [16, 185, 129],
  [168, 85, 247],
  [236, 72, 153],
  [6, 182, 212],
  [132, 204, 22],
  [180, 83, 9],
];

const FIXED = {
  unknown: [161, 136, 127],
  nan: [255, 64, 160],
  infinite: [255, 146, 43],
  failed: [229, 57, 53],
  changed: [255, 176, 32],
} as const;
const LIGHT = {
  background: [255, 255, 255],
  foreground: [28, 33, 44],
  muted: [104, 113, 130],
  absent: [226, 230, 237],
  undefined: [176, 184, 199],
} as const;
const DARK = {
  background: [22, 25, 33],
  foreground: [240, 243, 250],
  muted: [140, 150, 170],
  absent: [46, 52, 67],
  undefined: [88, 96, 116],
} as const;

export const palette = computed(() => ({ ...FIXED, ...(isDark.value ? DARK : LIGHT) }));

/** The range of the finite numbers in a list. `share` maps that range to 0 to 1. */
export class Extent {
  min = Infinity;
  max = -Infinity;

  constructor(values: Iterable<unknown>) {
    for (const value of values) {
      if (typeof value !== "number" || !Number.isFinite(value)) continue;
      this.min = Math.min(this.min, value);
      this.max = Math.max(this.max, value);
    }
  }

  share(value: number): number {
    // The values are halved so that the difference of two large doubles can't overflow.
    return this.max > this.min
      ? (value / 2 - this.min / 2) / (this.max / 2 - this.min / 2) || 0
      : 0.3;
  }
}
