// `reins/batch`: the parts of `reins batch` that a program needs to run the same batches with a scheduler of its own.
export * from './host/batch/index.ts'
