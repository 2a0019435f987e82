import { type ReactNode, useEffect, useMemo, useState } from 'react'

type Highlight = (typeof import('./highlight.tsx'))['highlight']

let loaded: Highlight | undefined

/** The highlighter is as large as the rest of the app, so it loads with the first code that is shown. */
function useHighlight(): Highlight | undefined {
  const [, setReady] = useState(false)
  useEffect(
    () =>
      void (
        loaded ||
        import('./highlight.tsx').then(
          ({ highlight }) => setReady(Boolean((loaded = highlight))),
          () => {},
        )
      ),
    [],
  )
  return loaded
}

export function Code({ text, language = '' }: { readonly text: string; readonly language?: string }): ReactNode {
  const highlight = useHighlight()
  const [isCopied, setCopied] = useState(false)
  const painted = useMemo(() => highlight?.(text, language) ?? text, [highlight, text, language])
  return (
    <div className="code">
      <button
        className="quiet"
        onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(true))}
        onBlur={() => setCopied(false)}
      >
        {isCopied ? 'Copied' : 'Copy'}
      </button>
      <pre>
        <code>{painted}</code>
      </pre>
    </div>
  )
}
