// How servers say that a request is too large for the model. A pattern's group, if it has one, is the context's size.
const WORDINGS = [
  /maximum context length(?: is| of)? \(?([\d,]+)/i, // DeepSeek, OpenAI, OpenRouter, vLLM, SGLang
  /exceeds the available context size(?: \((\d+))?/i, // llama.cpp
  /prompt (?:is )?too long(?:: \d+ tokens (?:>|exceeds \w+) (\d+))?/i, // Anthropic
  /exceed context limit(?:: \d+ \+ \d+ > (\d+))?/i, // Anthropic, when it counts max_tokens
  /input token count.{0,20} exceeds the maximum(?: number of tokens allowed \(?(\d+))?/i, // Gemini
  /input token count is \d+ but model only supports up to (\d+)/i, // Gemini on Vertex
  /exceeds the maximum allowed input length(?: of (\d+))?/i, // behind OpenRouter
  /maximum prompt length is (\d+)/i, // xAI
  /input tokens? exceed/i, // DeepSeek, under the code quota_limit_reached
  /exceeds? (?:the )?context (?:window|length)|context[_ ](?:length|size)[_ ](?:has been )?exceeded/i, // Responses, Ollama
  /maximum context length|exceed_context_size/i,
  /request too large for .{0,200} tokens per min/i, // OpenAI's 429 for a request that no wait lets through
]

export function isOverflow(words: string): boolean {
  return WORDINGS.some((wording) => wording.test(words))
}

export function windowNamedIn(words: string): number | undefined {
  const named = WORDINGS.map((wording) => wording.exec(words)?.[1]).find(Boolean)
  return Number(named?.replaceAll(',', '')) || undefined
}
