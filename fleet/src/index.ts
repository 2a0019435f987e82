// The public API of reins-fleet.
export { connectFleet, type FleetManagerOptions } from './client/manager.ts'
export type { FleetSettings } from './settings/settings.ts'
