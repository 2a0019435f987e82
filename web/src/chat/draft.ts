import { useState } from 'react'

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

/** What is being typed. Its text outlasts a reload, and a visit to another session. */
export function useDraft(name: string): DraftState {
  const key = `reins-draft-${name}`
  const [draft, setDraft] = useState<Draft>(() => ({
    id: crypto.randomUUID(),
    text: sessionStorage.getItem(key) ?? '',
    images: [],
  }))
  const [latest] = useState({ draft })
  const change: DraftState['change'] = (changeOf) => {
    latest.draft = { ...latest.draft, ...changeOf(latest.draft), id: crypto.randomUUID() }
    setDraft(latest.draft)
    try {
      sessionStorage.setItem(key, latest.draft.text)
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
