// A batch is a tree of workflows whose leaves are its slots. No history grows with the number of tasks or of slots.
import {
  ChildWorkflowFailure,
  continueAsNew,
  executeChild,
  ParentClosePolicy,
  proxyActivities,
  sleep,
  workflowInfo,
} from '@temporalio/workflow'
import { sessionWorkflowId } from '../orders/session-contract.ts'
import { sessionWorkflow } from '../orders/session-workflow.ts'
import { type BatchActivities, batchQueueOf, type BatchRun, batchWorkflowId, type Slot } from './contract.ts'

const MAX_CHILDREN = 25
const MAX_HISTORY_EVENTS = 100

const activities = (): BatchActivities =>
  proxyActivities<BatchActivities>({
    taskQueue: batchQueueOf(workflowInfo().taskQueue),
    startToCloseTimeout: '10s',
    retry: { initialInterval: '200ms', maximumInterval: '5s' },
    allowEagerDispatch: false,
  })

const childOptions = ({ batchId, run }: BatchRun, name: string): { workflowId: string } => ({
  workflowId: `${batchWorkflowId(batchId)}/${run}/${name}`,
})

const isHistoryLong = (): boolean => workflowInfo().historyLength > MAX_HISTORY_EVENTS

/** Runs a batch's tasks, at most `jobs` at once. Its end also ends the watch on its limits. */
export async function batchWorkflow({ jobs, ...run }: BatchRun & { readonly jobs: number }): Promise<void> {
  await Promise.race([
    slotsWorkflow({ ...run, slot: 0, count: jobs }),
    executeChild(limitsWorkflow, { ...childOptions(run, 'limits'), args: [run] }),
  ])
  // A session that an earlier submission started may still be running.
  await activities().enforceLimits(run)
}

/** Runs `count` slots, from `slot` on. */
export async function slotsWorkflow(input: Slot & { readonly count: number }): Promise<void> {
  const { slot: first, count: total, ...run } = input
  const share = Math.ceil(total / MAX_CHILDREN)
  const children: Promise<void>[] = []
  for (let slot = first; slot < first + total; slot += share) {
    const count = Math.min(share, first + total - slot)
    children.push(
      count === 1
        ? executeChild(slotWorkflow, { ...childOptions(run, `slot-${slot}`), args: [{ ...run, slot }] })
        : executeChild(slotsWorkflow, {
            ...childOptions(run, `slots-${slot}+${count}`),
            args: [{ ...run, slot, count }],
          }),
    )
  }
  await Promise.all(children)
}

export async function slotWorkflow(slot: Slot): Promise<void> {
  let last: string | undefined
  while (!isHistoryLong()) {
    const sessionId = await activities().nextSession(slot)
    if (sessionId === null) return
    if (sessionId === last) await sleep('1s')
    await drive(sessionId)
    last = sessionId
  }
  await continueAsNew<typeof slotWorkflow>(slot)
}

/** It may return early: if the session was stopped, or if someone else started its workflow. The slot then asks again. */
async function drive(sessionId: string): Promise<void> {
  try {
    await executeChild(sessionWorkflow, {
      workflowId: sessionWorkflowId(sessionId),
      args: [{ sessionId }],
      // Submitting the batch again replaces its slots, and must not interrupt its sessions.
      parentClosePolicy: ParentClosePolicy.ABANDON,
      // A frozen worker keeps the workflow task that it has polled until this runs out.
      workflowTaskTimeout: '3s',
    })
  } catch (error) {
    const isRunning = error instanceof Error && error.name === 'WorkflowExecutionAlreadyStartedError'
    if (!isRunning && !(error instanceof ChildWorkflowFailure)) throw error
  }
}

export async function limitsWorkflow(run: BatchRun): Promise<void> {
  while (!isHistoryLong()) await sleep((await activities().enforceLimits(run)).againInMs)
  await continueAsNew<typeof limitsWorkflow>(run)
}
