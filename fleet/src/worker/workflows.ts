// The entry of the workflow bundle.
export { sessionWorkflow } from '../orders/session-workflow.ts'
export * from '../batch/workflows.ts'
