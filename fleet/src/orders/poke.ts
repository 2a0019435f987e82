import type { Client } from '@temporalio/client'
import { POKE_SIGNAL, SESSION_WORKFLOW, type SessionInput, sessionWorkflowId } from './session-contract.ts'

/** Makes sure that some worker looks at the session's orders. It starts the session's workflow if none runs. */
export async function poke(temporal: Client, taskQueue: string, sessionId: string): Promise<void> {
  await temporal.workflow.signalWithStart(SESSION_WORKFLOW, {
    workflowId: sessionWorkflowId(sessionId),
    taskQueue,
    args: [{ sessionId } satisfies SessionInput],
    signal: POKE_SIGNAL,
    // A frozen worker keeps the workflow task that it has polled until this runs out.
    workflowTaskTimeout: '3s',
  })
}
