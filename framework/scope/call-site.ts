import { fileURLToPath } from 'node:url';

// With source maps on, frames name the source and not what was built from it.
const folders = ['../', '../../../framework/'].map((path) => new URL(path, import.meta.url));
const hidden = [...folders.flatMap((url) => [url.href, fileURLToPath(url)]), 'node:internal/'];

const WAITING_LAYERS = ['scope', 'retry', 'history', 'wait', 'chai'];
const spellingsOf = (path: string): string[] =>
  folders.map((folder) => new URL(path, folder)).flatMap((url) => [url.href, fileURLToPath(url)]);

function siteOfCall(): Error {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 25;
  const site = new Error();
  Error.stackTraceLimit = limit;
  return site;
}

/** Whether the wait that is beginning was started by another part of the framework, and not by a test. */
export function isCalledByFramework(): boolean {
  const waits = WAITING_LAYERS.flatMap((layer) => spellingsOf(`${layer}/`));
  const frames = (siteOfCall().stack ?? '').split('\n').slice(1);
  const caller = frames.find((frame) => !waits.some((prefix) => frame.includes(prefix)));
  return spellingsOf('').some((prefix) => caller?.includes(prefix));
}

/** Remembers who called. The returned function points an error that is made later at the user's line. */
export function captureCallSite(): <E extends Error>(error: E) => E {
  const site = siteOfCall();
  return (error) => {
    const frames = (site.stack ?? '').split('\n').slice(1);
    const users = frames.filter((frame) => !hidden.some((prefix) => frame.includes(prefix)));
    error.stack = [`${error.name}: ${error.message}`, ...(users.length > 0 ? users : frames)].join('\n');
    return error;
  };
}
