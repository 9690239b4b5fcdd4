import { SetupError } from '../text/index.js';
import { isRecord, type Manifest } from './manifest.js';

const CONTAINER_LISTS = new Set(['containers', 'initContainers', 'ephemeralContainers']);

/**
 * Replaces containers' images, by full reference or by name without tag and digest.
 * A name that matches nothing is an error: the test would otherwise pass on the wrong image.
 */
export function replaceImages(manifests: Manifest[], images: Record<string, string>): Manifest[] {
  const unused = new Set(Object.keys(images));
  if (unused.size === 0) return manifests;
  const seen = new Set<string>();

  const replaceIn = (container: unknown) => {
    if (!isRecord(container) || typeof container.image !== 'string') return container;
    const { image } = container;
    seen.add(image);
    const names = [image, image.replace(/@.*$/, '').replace(/:[^/]*$/, '')].filter((key) => Object.hasOwn(images, key));
    for (const name of names) unused.delete(name);
    return names[0] === undefined ? container : { ...container, image: images[names[0]] };
  };
  const walk = (value: unknown, key = ''): unknown => {
    if (Array.isArray(value)) return value.map((item) => (CONTAINER_LISTS.has(key) ? replaceIn(item) : walk(item)));
    if (!isRecord(value) || value instanceof Date) return value;
    return Object.fromEntries(Object.entries(value).map(([field, child]) => [field, walk(child, field)]));
  };

  const replaced = manifests.map(({ object, origin }) => ({ object: walk(object) as Manifest['object'], origin }));
  if (unused.size === 0) return replaced;
  throw new SetupError(
    `no container uses the image ${[...unused].join(' or ')}; the manifests have ${[...seen].join(', ') || 'none'}`,
    'correct or remove that name in the images option',
  );
}
