import { type ReactNode, useMemo } from 'react'
import { api } from '../common/api.ts'
import { linkTo } from '../common/route.ts'
import type { Source } from './source.ts'
import { TrajectoryView } from './view.tsx'

/** `revision` changes whenever the session's log has grown. */
export default function SessionTrajectory({
  id,
  revision,
}: {
  readonly id: string
  readonly revision: number
}): ReactNode {
  const source = useMemo((): Source => {
    const session = `/sessions/${encodeURIComponent(id)}`
    return {
      linkTo: (subagent) => linkTo(subagent, 'trajectory'),
      trajectory: () => api('GET', `${session}/trajectory`),
      step: (position) => api('GET', `${session}/steps/${encodeURIComponent(position)}`),
    }
  }, [id])
  return <TrajectoryView key={id} source={source} revision={revision} />
}
