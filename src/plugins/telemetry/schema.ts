export const TELEMETRY_SCHEMA = {}
