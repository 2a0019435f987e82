// `reins/testing`: a scripted model, to test plugins without a key or a network, and contracts for stores and clients.
export { scriptedAdapter } from './adapter.ts'
export type { ScriptedReply } from './script.ts'
export { serveScriptedModel } from './server.ts'
export { sessionClientContract } from './client-contract.ts'
export type { ClientCheck, ClientHarness } from './client-harness.ts'
export { sessionStoreContract, type StoreCheck } from './store-contract.ts'
