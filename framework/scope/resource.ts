/** Something held until `close()`, the end of an `await using` block, or the end of its test. */
export interface Resource extends AsyncDisposable {
  /** Releases it now. Later calls give the same result. */
  close(): Promise<void>;
}

/** Runs `release` once, however often the resource is closed. */
export function resourceOf(release: () => unknown): Resource {
  let released: Promise<void> | undefined;
  const close = (): Promise<void> => (released ??= (async () => void (await release()))());
  return { close, [Symbol.asyncDispose]: close };
}
