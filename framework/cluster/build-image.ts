import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as v from 'valibot';
import { aPath } from '../manifests/index.js';
import type { ImageLoader } from '../nodes/index.js';
import { step, type WaitOptions, withDeadline } from '../scope/index.js';
import { fields, is, mapOf, matching, optionalKeys, SetupError, waitOptions } from '../text/index.js';

/** The options of `cluster.buildImage`. */
export interface BuildOptions extends WaitOptions {
  /** The image's name in Docker, such as `shop/web`. */
  name: string;
  /** A path from the folder: `Dockerfile` by default. */
  dockerfile?: string | URL;
  /** The values of the Dockerfile's `ARG`s. One that is `undefined` keeps its default. */
  args?: Record<string, string | undefined>;
}

export const buildOptions = fields({
  name: matching(
    /^([\w.-]+(:\d+)?\/)?[a-z\d][a-z\d._/-]*(:\w[\w.-]*)?$/,
    "an image's name in lower case, such as 'shop/web'",
  ),
  ...optionalKeys({ ...waitOptions, dockerfile: aPath, args: mapOf(v.optional(is.text)) }),
});

const BUILD_TIMEOUT = 600_000;

const pathOf = (path: string | URL): string => (path instanceof URL ? fileURLToPath(path) : path);

export function buildWith(images: ImageLoader, context: string | URL, options: BuildOptions): Promise<string> {
  const { name, dockerfile = 'Dockerfile', args = {} } = options;
  const folder = resolve(pathOf(context));
  const given = Object.entries(args).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const build = { folder, dockerfile: resolve(folder, pathOf(dockerfile)), name, args: Object.fromEntries(given) };
  const buildImage = images.buildImage?.bind(images);
  if (!buildImage) throw new SetupError("this cluster's provider cannot build images", 'build it, and use loadImage');
  const { timeout = BUILD_TIMEOUT, signal } = options;
  const names = { title: `build ${name}`, deadlineName: "the build's timeout" };
  return step(names.title, () => withDeadline(names, { timeout, signal }, () => buildImage(build)));
}
