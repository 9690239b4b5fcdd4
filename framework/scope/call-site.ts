import { fileURLToPath } from 'node:url';

// With source maps on, frames name the source and not what was built from it.
const folders = ['../', '../../../framework/'].map((path) => new URL(path, import.meta.url));
const hidden = [...folders.flatMap((url) => [url.href, fileURLToPath(url)]), 'node:internal/'];

/** Remembers who called. The returned function points an error that is made later at the user's line. */
export function captureCallSite(): <E extends Error>(error: E) => E {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 25;
  const site = new Error();
  Error.stackTraceLimit = limit;
  return (error) => {
    const frames = (site.stack ?? '').split('\n').slice(1);
    const users = frames.filter((frame) => !hidden.some((prefix) => frame.includes(prefix)));
    error.stack = [`${error.name}: ${error.message}`, ...(users.length > 0 ? users : frames)].join('\n');
    return error;
  };
}
