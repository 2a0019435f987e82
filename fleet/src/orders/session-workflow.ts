import {
  ActivityCancellationType,
  CancellationScope,
  continueAsNew,
  defineSignal,
  proxyActivities,
  proxyLocalActivities,
  rootCause,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow'
import { POKE_SIGNAL, type SessionActivities, type SessionInput } from './session-contract.ts'

/** A session that takes down every worker that touches it must not do so for ever. */
const MAX_ATTEMPTS = 50
/** Without a workflow cache each task replays the history, so a new run begins once it has this many events. */
const LONG_HISTORY = 200
/** At this many, the drive under way is asked to hand over, so that the new run can begin. */
const TOO_LONG_HISTORY = 1000

const { heartbeatTimeout } = proxyLocalActivities<SessionActivities>({ startToCloseTimeout: '10s' })
const { failSession } = proxyActivities<SessionActivities>({
  startToCloseTimeout: '90s',
  retry: { maximumInterval: '10s' },
})

/** Has a session driven until it is idle and nobody has poked it since. The next poke starts the workflow anew. */
export async function sessionWorkflow({ sessionId }: SessionInput): Promise<void> {
  let hasWork = true
  let driving: CancellationScope | undefined
  setHandler(defineSignal(POKE_SIGNAL), () => {
    hasWork = true
    if (workflowInfo().historyLength > TOO_LONG_HISTORY) driving?.cancel()
  })
  const { driveSession } = proxyActivities<SessionActivities>({
    startToCloseTimeout: '365 days',
    heartbeatTimeout: await heartbeatTimeout(),
    // The wait before a retry adds to every takeover, so it never grows. An attempt that fails does its own waiting.
    retry: { initialInterval: 100, backoffCoefficient: 1, maximumAttempts: MAX_ATTEMPTS },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    allowEagerDispatch: false,
  })
  let drive = 0
  while (hasWork) {
    // A drive that is cancelled ends by handing over. Here nobody is to take over, so this throws.
    if (CancellationScope.current().consideredCancelled) await CancellationScope.current().cancelRequested
    if (workflowInfo().historyLength > LONG_HISTORY) return continueAsNew<typeof sessionWorkflow>({ sessionId })
    hasWork = false
    // This is the server's clock, so the number grows from one run of the workflow to the next.
    const input = { sessionId, drive: (drive = Math.max(drive + 1, Date.now())) }
    driving = new CancellationScope()
    try {
      if ((await driving.run(() => driveSession(input))) === 'again') hasWork = true
    } catch (error) {
      if (driving.consideredCancelled) {
        hasWork = true
        continue
      }
      const message = `no worker could run the session in ${MAX_ATTEMPTS} tries: ${rootCause(error)}`
      await failSession({ sessionId, drive: ++drive, failure: { code: 'WORKER_FAILED', message } })
    }
  }
}
