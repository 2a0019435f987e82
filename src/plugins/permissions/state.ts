import type { Session } from '../../session/session.ts'
import type { Mode } from './modes.ts'

export interface PermissionState {
  readonly mode: Mode
  /** The rules that a person has granted for this session. */
  readonly granted: readonly string[]
}

declare module '../../session/events.ts' {
  interface SessionEvents {
    /** The whole state, whenever any of it changes. */
    'permissions/state': PermissionState
  }
}

export function stateOf(session: Session): PermissionState {
  return session.latest('permissions/state') ?? { mode: 'workspace', granted: [] }
}

export function updateState(session: Session, change: Partial<PermissionState>): void {
  session.append('permissions/state', { ...stateOf(session), ...change })
}
