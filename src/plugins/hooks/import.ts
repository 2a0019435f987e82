export function importHooks(
  _given: unknown,
  _skip: (path: readonly string[], why: string) => void,
): Record<string, unknown> {
  return {}
}
