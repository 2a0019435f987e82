import type { ReactNode } from 'react'
import type { CommandInfo } from '../../../src/protocol/client.ts'
import { Dialog } from '../common/dialog.tsx'
import { KEYS } from './keys.ts'

interface Props {
  readonly commands: readonly CommandInfo[]
  readonly onClose: () => void
}

export function HelpDialog({ commands, onClose }: Props): ReactNode {
  return (
    <Dialog title="Keys and commands" isWide onClose={onClose}>
      <dl className="help">
        {Object.values(KEYS).map(({ keys, does }) => (
          <div key={keys}>
            <dt>
              <kbd>{keys}</kbd>
            </dt>
            <dd>{does}</dd>
          </div>
        ))}
        {commands.map(({ name, hint, description }) => (
          <div key={name}>
            <dt>
              <code>/{name}</code> <span className="faint">{hint}</span>
            </dt>
            <dd>{description}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  )
}
