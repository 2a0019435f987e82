export const HOOKS_SCHEMA = {}
