import { useEffect } from 'react'
import { actionOf, type KeyAction } from './keys.ts'

/** Calls `handle` for a key wherever the focus is, unless a dialog is open or the focused control has used the key. */
export function usePageKey(action: KeyAction, handle: ((event: KeyboardEvent) => void) | undefined): void {
  useEffect(() => {
    function listener(event: KeyboardEvent): void {
      if (!handle || event.defaultPrevented || actionOf(event) !== action) return
      if (document.querySelector('dialog[open]') || (event.target as Element).matches('[type=search]')) return
      event.preventDefault()
      if (!event.repeat) handle(event)
    }
    document.addEventListener('keydown', listener)
    return () => document.removeEventListener('keydown', listener)
  })
}
