// The entry of the workflow bundle.
export { sessionWorkflow } from './session-workflow.ts'
