import { useSyncExternalStore } from 'react'

export interface Route {
  readonly id?: string
  readonly tab: 'chat' | 'history' | 'trajectory'
}

export const linkTo = (id: string, tab: Route['tab'] = 'chat'): string => `#/${id}${tab === 'chat' ? '' : `/${tab}`}`

export function goTo(id = ''): void {
  location.hash = linkTo(id)
  // The browser's own event comes later, and a key pressed in between would go to the page that is leaving.
  dispatchEvent(new HashChangeEvent('hashchange'))
}

function subscribe(onChange: () => void): () => void {
  addEventListener('hashchange', onChange)
  return () => removeEventListener('hashchange', onChange)
}

export function useRoute(): Route {
  const [, id, tab] =
    /^#\/([\w-]+)(?:\/(history|trajectory))?$/.exec(useSyncExternalStore(subscribe, () => location.hash)) ?? []
  return { id, tab: tab === 'history' || tab === 'trajectory' ? tab : 'chat' }
}
