// All that judging a command takes, as one chunk that loads with the first command.
export { analyse } from '../../bash/index.ts'
export { allowsScript, restrictsScript } from './command-rules.ts'
export { namedPaths } from './named-paths.ts'
