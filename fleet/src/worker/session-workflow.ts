import {
  ActivityCancellationType,
  continueAsNew,
  defineSignal,
  isCancellation,
  proxyActivities,
  rootCause,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow'
import { POKE_SIGNAL, type SessionActivities, type SessionInput } from './contract.ts'

/** The worker that gets the first drive asks for another if it has a different setting. */
export const DEFAULT_HEARTBEAT_MS = 10_000
/** A session that takes down every worker that touches it must not do so for ever. */
const MAX_ATTEMPTS = 100
/** Without a workflow cache each task replays the history, so it is kept short. */
const MAX_HISTORY_EVENTS = 200

const { failSession } = proxyActivities<SessionActivities>({
  startToCloseTimeout: '30s',
  retry: { maximumInterval: '10s' },
})

function activitiesWith(heartbeatMs: number): SessionActivities {
  return proxyActivities<SessionActivities>({
    startToCloseTimeout: '365 days',
    heartbeatTimeout: heartbeatMs,
    // The wait before a retry adds to every takeover, so it never grows. An attempt that fails does its own waiting.
    retry: { initialInterval: 100, backoffCoefficient: 1, maximumAttempts: MAX_ATTEMPTS },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    allowEagerDispatch: false,
  })
}

/** Has a session driven until it is idle and nobody has poked it since. The next poke starts the workflow anew. */
export async function sessionWorkflow(input: SessionInput & { readonly heartbeatMs?: number }): Promise<void> {
  const { sessionId } = input
  let { heartbeatMs = DEFAULT_HEARTBEAT_MS } = input
  let hasWork = true
  let drive = 0
  setHandler(defineSignal(POKE_SIGNAL), () => void (hasWork = true))
  while (hasWork) {
    if (workflowInfo().historyLength > MAX_HISTORY_EVENTS)
      return continueAsNew<typeof sessionWorkflow>({ sessionId, heartbeatMs })
    hasWork = false
    // This is the server's clock, so the number grows from one run of the workflow to the next.
    drive = Math.max(drive + 1, Date.now())
    try {
      const end = await activitiesWith(heartbeatMs).driveSession({ sessionId, drive, heartbeatMs })
      if (end.kind === 'again') [hasWork, heartbeatMs] = [true, end.heartbeatMs]
    } catch (error) {
      if (isCancellation(error)) throw error
      const message = `no worker could run the session in ${MAX_ATTEMPTS} tries: ${rootCause(error)}`
      await failSession({ sessionId, drive: ++drive, failure: { code: 'WORKER_FAILED', message } })
    }
  }
}
