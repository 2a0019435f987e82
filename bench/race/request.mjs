// Slices a request body into raw byte spans without parsing the history again.
const [QUOTE, SLASH, COMMA, COLON] = Buffer.from('"\\,:')
const isOpen = (byte) => byte === 0x7b || byte === 0x5b
const isClose = (byte) => byte === 0x7d || byte === 0x5d
const EMPTY = Buffer.alloc(0)

function stringEnd(body, at) {
  for (at++; at < body.length && body[at] !== QUOTE; at++) if (body[at] === SLASH) at++
  return at
}

// Index of the comma or brace that follows the value being scanned.
function valueEnd(body, at, depth) {
  for (; at < body.length; at++) {
    const byte = body[at]
    if (byte === QUOTE) at = stringEnd(body, at)
    else if (isOpen(byte)) depth++
    else if (depth === 0 && (byte === COMMA || isClose(byte))) break
    else if (isClose(byte)) depth--
  }
  return at
}

// `history` is the messages array less its closing bracket; `fresh` is the part
// not sent before; `extends` is true if history, system and tools only grew.
export function slice(body, previous) {
  const out = { history: EMPTY, fresh: EMPTY, tools: EMPTY, instructions: EMPTY, extends: false }
  for (let at = body.indexOf(QUOTE); at >= 0; at = body.indexOf(QUOTE, at)) {
    const keyEnd = stringEnd(body, at)
    const key = body.toString('latin1', at + 1, keyEnd)
    const start = body.indexOf(COLON, keyEnd) + 1
    if (start === 0) break
    if (key === 'messages' || key === 'input') {
      const old = previous?.history ?? EMPTY
      out.extends = old.length > 0 && old.equals(body.subarray(start, start + old.length))
      const from = out.extends ? start + old.length : start
      at = valueEnd(body, from, out.extends ? 1 : 0)
      out.history = body.subarray(start, body.lastIndexOf(']', at))
      out.fresh = body.subarray(from, at)
    } else {
      at = valueEnd(body, start, 0)
      if (key === 'tools' || key === 'instructions') out[key] = body.subarray(start, at)
    }
  }
  out.extends &&= out.tools.equals(previous.tools) && out.instructions.equals(previous.instructions)
  return out
}
