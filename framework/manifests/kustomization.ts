import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { noteFiles, readText } from '../os/index.js';

export const KUSTOMIZATIONS = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** The settings of one of kustomize's own transformers or generators, which may name more files. */
const BUILT_IN = /apiVersion["']?:\s*["']?builtin\b/;

/**
 * Notes the files that kustomize will read. A dozen fields can name one, also as `key=path`, so every word that is the
 * path of something counts. `roots` are the kustomizations that led here, any of which may load a transformer.
 */
export async function noteKustomization(folder: string, roots: string[] = [], seen = new Set<string>()): Promise<void> {
  const file = KUSTOMIZATIONS.map((name) => join(folder, name)).find((path) => existsSync(path));
  if (!file || seen.has(file)) return;
  seen.add(file);
  noteFiles(file);

  async function noteNamed(text: string, bases: string[]): Promise<void> {
    // A path may hold spaces, or stand beside others in brackets.
    const words = [...text.split(/[\s"'=,[\]{}]+/), ...text.split(/\s*(?:\n|[-:] |["'=])\s*/)];
    for (const path of new Set(bases.flatMap((base) => words.map((word) => resolve(base, word))))) {
      if (!existsSync(path)) continue;
      if (statSync(path).isDirectory()) await noteKustomization(path, [folder, ...roots], seen);
      if (!statSync(path).isFile() || seen.has(path)) continue;
      seen.add(path);
      noteFiles(path);
      const settings = /\.(ya?ml|json)$/.test(path) ? await readText(path) : '';
      if (BUILT_IN.test(settings)) await noteNamed(settings, [folder, ...roots]);
    }
  }
  await noteNamed(await readText(file), [folder]);
}
