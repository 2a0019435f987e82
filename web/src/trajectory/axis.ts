import { clock, day } from './format.ts'

export interface Range {
  readonly start: number
  readonly end: number
}

const LEAST_SPAN_MS = 10
const TICK_PX = 96
const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000]
const INTERVALS = [
  [1, 2, 5, 10, 20, 50, 100, 200, 500],
  [SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((times) => times * unit)),
  [1, 2, 3, 6, 12].map((times) => times * HOUR),
  [1, 2, 7, 30, 90, 365].map((times) => times * DAY),
].flat()

export function padded({ start, end }: Range, share = 0.015): Range {
  const margin = Math.max((end - start) * share, LEAST_SPAN_MS / 2)
  return { start: start - margin, end: end + margin }
}

/** Scales `view` about the point `anchor` of its width, moves it by `shift` widths, and keeps it inside `whole`. */
export function moved(view: Range, whole: Range, { scale = 1, anchor = 0.5, shift = 0 }): Range {
  const before = view.end - view.start
  const span = Math.min(Math.max(before * scale, LEAST_SPAN_MS), whole.end - whole.start)
  const wanted = view.start + (before - span) * anchor + shift * span
  const start = Math.max(whole.start, Math.min(wanted, whole.end - span))
  return { start, end: start + span }
}

/** Round local times, far enough apart to be read. */
export function ticksOf({ start, end }: Range, width: number): { time: number; label: string }[] {
  const least = ((end - start) * TICK_PX) / Math.max(width, 1)
  const interval = INTERVALS.find((each) => each >= least) ?? least
  const zone = new Date(start).getTimezoneOffset() * MINUTE
  const ticks = []
  for (let time = Math.ceil((start - zone) / interval) * interval + zone; time < end; time += interval) {
    const fraction = interval < SECOND ? `.${String(time % SECOND).padStart(3, '0')}` : ''
    const label = (time - zone) % DAY === 0 ? day(time) : clock(time).slice(0, interval < MINUTE ? 8 : 5) + fraction
    ticks.push({ time, label })
  }
  return ticks
}
