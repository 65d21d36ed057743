// Numbers and times, as people read them.

const threeDigits = (n) => String(n >= 100 ? Math.round(n) : Number(n.toPrecision(3)));

function scaled(n, step, units) {
  let unit = 0;
  for (; n >= Math.min(step, 999.5) && unit < units.length - 1; unit++) n /= step;
  return threeDigits(n) + units[unit];
}

export const whole = (n) => n.toLocaleString("en-US");
export const amount = (n) => scaled(n < 10 ? Math.round(n * 10) / 10 : Math.round(n), 1000, ["", "k", "M", "G"]);
export const bytes = (n) => scaled(n, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
export const micros = (n) => (n < 1 ? "<1 µs" : scaled(Math.round(n), 1000, [" µs", " ms", " s"]));
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

export function span(seconds) {
  for (const [size, unit] of [[86400, "d"], [3600, "h"], [60, "min"]]) {
    if (seconds >= size) return `${Math.floor(seconds / size)} ${unit}`;
  }
  return `${Math.max(0, Math.floor(seconds))} s`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

// clock gives the time of day, after the date unless that is today.
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return (today ? "" : day.format(date) + " ") + timeOfDay.format(date);
}

export const slotCount = (ranges) => ranges.reduce((sum, r) => sum + r.Last - r.First + 1, 0);

export function slotRanges(ranges, most) {
  const texts = ranges.slice(0, most).map((r) => (r.First === r.Last ? r.First : `${r.First}–${r.Last}`));
  return texts.join(", ") + (ranges.length > most ? ` and ${ranges.length - most} more` : "");
}
