import { type ReactNode, useEffect, useRef } from 'react'
import { absorbSecondClick } from './repeats.ts'

interface Props {
  readonly title: string
  readonly onClose: () => void
  readonly isWide?: boolean
  readonly children: ReactNode
}

export function Dialog({ title, onClose, isWide, children }: Props): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null)
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null
    absorbSecondClick()
    dialog.current?.showModal()
    dialog.current?.querySelector('input')?.focus()
    return () => opener?.focus()
  }, [])
  return (
    <dialog ref={dialog} className={isWide ? 'wide' : undefined} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <button className="quiet" aria-label="Close" onClick={onClose}>
          ✕
        </button>
      </header>
      {children}
    </dialog>
  )
}

export function Problem({ text }: { readonly text: string | undefined }): ReactNode {
  return text ? (
    <p className="problem" role="alert">
      {text}
    </p>
  ) : null
}
