import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { noteFiles, readText } from '../os/index.js';

export const KUSTOMIZATIONS = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/**
 * Notes the files that kustomize will read. A dozen fields can name one, also as `key=path`, so every word that is the
 * path of something counts.
 */
export async function noteKustomization(folder: string, seen = new Set<string>()): Promise<void> {
  if (seen.has(folder)) return;
  seen.add(folder);
  const file = KUSTOMIZATIONS.map((name) => join(folder, name)).find((path) => existsSync(path));
  if (!file) return;
  noteFiles(file);
  const text = await readText(file);
  // A path may hold spaces, or stand beside others in brackets.
  const words = [...text.split(/[\s"'=,[\]{}]+/), ...text.split(/\s*(?:\n|[-:] |["'=])\s*/)];
  for (const path of new Set(words.map((word) => resolve(folder, word)))) {
    if (!existsSync(path)) continue;
    if (statSync(path).isDirectory()) await noteKustomization(path, seen);
    else if (statSync(path).isFile()) noteFiles(path);
  }
}
