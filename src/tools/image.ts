import { ReinsError } from '../kernel/errors.ts'
import { checkedImage, sizeOf } from '../llm/image.ts'
import { userMessage } from '../llm/message.ts'
import type { ToolExecution } from './tool.ts'

export interface Image {
  readonly name: string
  readonly size: number
  readonly mediaType: string
  readonly load: () => Promise<Buffer>
}

export async function showImage(
  { name, size, mediaType, load }: Image,
  plugin: string,
  { agent }: ToolExecution,
): Promise<string> {
  if (!agent.session.requestContext?.images) {
    throw new ReinsError(
      'IMAGE_NOT_SHOWN',
      `${name} is an image (${mediaType}, ${size} bytes), and this model takes no images.`,
    )
  }
  const image = await checkedImage(name, size, load)
  const { width, height } = await sizeOf(Buffer.from(image.data, 'base64'))
  // Chat completions take images from the user only, so it follows the step's results as a message of its own.
  agent.inject(userMessage([{ type: 'text', text: `The image ${name}:` }, image], { kind: 'plugin', plugin }))
  return `An image of ${width} by ${height} pixels. It follows these results.`
}
