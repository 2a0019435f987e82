const PROSE = new Set(['description', 'title'])

/** A JSON Schema as a line for each value, by its path, with `?` on what is optional and without the prose. */
export function outline(schema, path: string, mark = ''): string[] {
  const { type, properties = {}, required = [], items, additionalProperties: others, ...rest } = schema
  const limits = Object.entries({ ...rest, ...(others === false && { additionalProperties: false }) })
    .filter(([keyword]) => !PROSE.has(keyword))
    .map(([keyword, value]) => `${keyword}=${JSON.stringify(value)}`)
  return [
    [`${path}${mark}:`, ...(type ? [[type].flat().join('|')] : []), ...limits.toSorted()].join(' '),
    ...Object.keys(properties)
      .toSorted()
      .flatMap((key) => outline(properties[key], `${path}.${key}`, required.includes(key) ? '' : '?')),
    ...(items ? outline(items, `${path}[]`) : []),
    ...(typeof others === 'object' ? outline(others, `${path}.*`) : []),
  ]
}
