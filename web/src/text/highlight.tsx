import type { ReactNode } from 'react'
import { tokensOf } from '../../../src/transcript/syntax.ts'

export function highlight(code: string, language: string): ReactNode {
  return tokensOf(code, language).map(({ text, kind }, index) =>
    kind ? (
      <span key={index} className={kind}>
        {text}
      </span>
    ) : (
      text
    ),
  )
}
