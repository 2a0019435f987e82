import type { ReactNode } from 'react'

/** `revision` changes whenever the session's log has grown. */
export default function SessionTrajectory(_props: { readonly id: string; readonly revision: number }): ReactNode {
  return null
}
