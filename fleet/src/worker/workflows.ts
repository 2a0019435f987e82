// The entry of the workflow bundle.
export { sessionWorkflow } from './session-workflow.ts'
export * from '../batch/workflows.ts'
