// One gesture does one thing. A double click, a held key and an input method's Enter are dealt with here, page-wide.

/** A double click or a double tap is over within this time. */
export const DOUBLE_CLICK_MS = 500
/** Safari ends a composition before the key that ended it arrives, and marks that key only with this code. */
const INPUT_METHOD_KEY = 229

let lastClick: { readonly x: number; readonly y: number; readonly time: number; hasActed?: boolean } | undefined
let uncover: ReturnType<typeof setTimeout> | undefined

/**
 * Covers the spot that was just clicked until a double click would be over, so that a second click hits neither the
 * same button nor one that has taken its place. `useAction` and `Dialog` call it.
 */
export function absorbSecondClick(): void {
  const left = lastClick ? lastClick.time + DOUBLE_CLICK_MS - performance.now() : 0
  if (!lastClick || left <= 0) return
  lastClick.hasActed = true
  const { style, classList } = document.documentElement
  style.setProperty('--click-x', `${lastClick.x}px`)
  style.setProperty('--click-y', `${lastClick.y}px`)
  classList.add('just-clicked')
  clearTimeout(uncover)
  uncover = setTimeout(() => classList.remove('just-clicked'), left)
}

function swallow(event: Event): void {
  event.preventDefault()
  event.stopPropagation()
}

function onMouse(event: MouseEvent): void {
  // A system may be set to slower double clicks than the cover lasts for.
  if (event.detail > 1 && lastClick?.hasActed) swallow(event)
  else if (event.type === 'click' && event.detail > 0)
    lastClick = { x: event.clientX, y: event.clientY, time: performance.now() }
}

function onKeyDown(event: KeyboardEvent): void {
  const { key, repeat, shiftKey, isComposing, keyCode, target } = event
  const isDecisive = key === 'Escape' || (key === 'Enter' && !(shiftKey && target instanceof HTMLTextAreaElement))
  if (isDecisive && (repeat || isComposing || keyCode === INPUT_METHOD_KEY)) swallow(event)
  else if (isComposing) event.stopPropagation()
}

/** Call it once, before the page is drawn. */
export function ignoreRepeats(): void {
  addEventListener('mousedown', onMouse, true)
  addEventListener('click', onMouse, true)
  addEventListener('keydown', onKeyDown, true)
}
