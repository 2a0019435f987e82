import { useSyncExternalStore } from 'react'

export interface Draft {
  /** The message's id. It stays the same until the draft changes, so that sending it twice sends it once. */
  readonly id: string
  readonly text: string
  /** As data URLs. */
  readonly images: readonly string[]
}

export interface DraftState extends Draft {
  readonly change: (change: (draft: Draft) => Partial<Draft>) => void
  /** Puts text back, ahead of whatever is there. */
  readonly handBack: (...texts: readonly string[]) => void
}

/** By name. They are kept outside React, so that a send can clear one whose editor has left the page. */
const drafts = new Map<string, Draft>()
const listeners = new Set<() => void>()

function subscribe(listener: () => void): () => void {
  listeners.add(listener)
  return () => void listeners.delete(listener)
}

function draftAt(key: string): Draft {
  const draft = drafts.get(key) ?? {
    id: sessionStorage.getItem(`${key}-id`) ?? crypto.randomUUID(),
    text: sessionStorage.getItem(key) ?? '',
    images: [],
  }
  drafts.set(key, draft)
  return draft
}

/** What is being typed. It outlasts a visit to another session, and its text and id outlast a reload. */
export function useDraft(name: string): DraftState {
  const key = `reins-draft-${name}`
  const draft = useSyncExternalStore(subscribe, () => draftAt(key))
  const change: DraftState['change'] = (changeOf) => {
    const changed = { ...draftAt(key), ...changeOf(draftAt(key)), id: crypto.randomUUID() }
    drafts.set(key, changed)
    for (const listener of listeners) listener()
    try {
      sessionStorage.setItem(key, changed.text)
      sessionStorage.setItem(`${key}-id`, changed.id)
    } catch {
      // Over the browser's quota. The draft is still on the page.
    }
  }
  return {
    ...draft,
    change,
    handBack: (...texts) => change(({ text }) => ({ text: [...texts, text].filter(Boolean).join('\n\n') })),
  }
}
