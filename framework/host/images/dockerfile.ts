// What a build reads, worked out without the builder: the files of its context, and the images that it starts from.
// Wherever that is in doubt the answer errs towards "more", which costs a build and never gives a stale image.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fingerprintOf, readText } from '../../os/index.js';

/** The Dockerfile, and the files of the context that `.dockerignore` lets through. */
export async function fingerprintOfContext(folder: string, dockerfile: string): Promise<string> {
  const { default: dockerignore } = await import('@balena/dockerignore');
  // BuildKit prefers the Dockerfile's own list, and the classic builder does not know it.
  const [general, own] = [join(folder, '.dockerignore'), `${dockerfile}.dockerignore`];
  const texts = await Promise.all(
    (existsSync(own) ? [general, own] : [general]).map(async (file) => (existsSync(file) ? readText(file) : '')),
  );
  const lists = texts.map((text) => {
    // The library hands these to RegExp as they are, and Docker takes them as plain text.
    const patterns = text.replace(/\\.|[+()|{}]/g, (found) => (found.length > 1 ? found : `\\${found}`));
    const list = dockerignore.default({ ignorecase: false }).add(patterns);
    try {
      list.ignores('Dockerfile');
      return list;
    } catch {
      // A pattern is malformed, and the builder says which.
      return dockerignore.default();
    }
  });
  const exceptions = texts.flatMap((text) => [...text.matchAll(/^\s*!\s*(?:\.?\/)*([^*?[\\\s]*)/gm)]);
  const mayHoldException = (path: string): boolean =>
    exceptions.some(([, start = '']) => `${path}/`.startsWith(start) || start.startsWith(`${path}/`));
  const files = fingerprintOf(folder, {
    leavesOut: (path, isFolder) =>
      lists.every((list) => list.ignores(path)) && (isFolder && mayHoldException(path) ? 'itself' : true),
  });
  return createHash('sha256')
    .update(JSON.stringify([files, texts, fingerprintOf(dockerfile)]))
    .digest('hex');
}

export interface Bases {
  /** Those of FROM, `COPY --from` and `RUN --mount`, without the file's own stages. */
  images: string[];
  /** False if the build also reads something that only the builder can check, such as the URL of an ADD. */
  isComplete: boolean;
}

export function basesOf(dockerfile: string, args: Record<string, string>): Bases {
  const instructions = dockerfile
    .replace(/^[ \t]*(#.*)?\n/gm, '')
    .replace(/\\[ \t]*\n/g, '')
    .split('\n')
    .map((line) => line.trim().split(/\s+/));
  const [values, stages, images] = [new Map<string, string>(), new Set(['scratch']), new Set<string>()];
  let [isComplete, isInStage] = [!/^\s*#\s*escape\s*=/im.test(dockerfile), false];

  const expand = (text: string): string =>
    text
      .replace(/\$\{(\w+)(?::-([^${}]*))?\}|\$(\w+)/g, (whole, braced?: string, fallback?: string, bare?: string) => {
        return values.get(braced ?? bare ?? '') || (fallback ?? whole);
      })
      .replace(/["']/g, '');

  function use(image: string): void {
    if (!/^\w[\w.:/@-]*$/.test(image)) isComplete = false;
    else if (!stages.has(image.toLowerCase()) && !/^\d+$/.test(image)) images.add(image);
  }

  for (const [first = '', ...words] of instructions) {
    const keyword = first.toUpperCase();
    const operands = words.filter((word) => !word.startsWith('--'));
    if (keyword === 'ARG' && !isInStage) {
      for (const [name = '', ...rest] of words.map((word) => word.split('='))) {
        values.set(name, args[name] ?? (rest.length > 0 ? expand(rest.join('=')) : (values.get(name) ?? '')));
      }
    } else if (keyword === 'FROM') {
      isInStage = true;
      use(expand(operands[0] ?? ''));
      if (operands[2]) stages.add(operands[2].toLowerCase());
    } else {
      for (const [, image = ''] of words.join(' ').matchAll(/(?:--|--mount=(?:\S*,)?)from=([^\s,]+)/g)) use(image);
      if (keyword === 'ADD' && operands.some((word) => /:\/\/|@.*:|\$/.test(word))) isComplete = false;
    }
  }
  return { images: [...images], isComplete };
}
