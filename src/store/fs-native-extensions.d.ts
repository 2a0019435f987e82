declare module 'fs-native-extensions' {
  /** Takes an exclusive lock on an open file, or returns false. Closing the file, or dying, frees it. */
  export function tryLock(fd: number): boolean
}
