// The page that `reins sessions export --html` prints.
import { type ReactNode, useSyncExternalStore } from 'react'
import { createRoot } from 'react-dom/client'
import type { Exported } from '../../src/protocol/trajectory.ts'
import './theme.css'
import { embeddedSource } from './trajectory/embedded.ts'
import { TrajectoryView } from './trajectory/view.tsx'

const exported = JSON.parse(document.querySelector('#session')?.textContent ?? '') as Exported
const title = `Session ${exported.trajectory.id}`
const subagents = new Map(exported.subagents?.map((one) => [`#${encodeURIComponent(one.trajectory.id)}`, one]))
const linkTo = (id: string): string | undefined => [...subagents].find(([, one]) => one.trajectory.id === id)?.[0]

function subscribe(onChange: () => void): () => void {
  addEventListener('hashchange', onChange)
  return () => removeEventListener('hashchange', onChange)
}

function Page(): ReactNode {
  const subagent = subagents.get(useSyncExternalStore(subscribe, () => location.hash))
  const shown = subagent ?? exported
  const heading = subagent ? (
    <>
      <a href="#">{title}</a> › {subagent.trajectory.id}
    </>
  ) : (
    title
  )
  return (
    <TrajectoryView key={shown.trajectory.id} source={embeddedSource(shown, linkTo)} revision={0} title={heading} />
  )
}

const root = document.querySelector<HTMLElement>('#root')
document.title = `${title} · reins`
if (root) {
  root.style.height = '100dvh'
  createRoot(root).render(<Page />)
}
