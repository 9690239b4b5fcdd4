import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** A new folder with these files, which the caller removes. */
export function makeFolder(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'kubeproof-test-')));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export const removeFolder = (folder) => rmSync(folder, { recursive: true, force: true });

/** Call it in a `describe`. The function it returns makes a folder, which is removed afterwards. */
export function useFolders() {
  const folders = [];
  after(() => folders.forEach(removeFolder));
  return (files) => {
    folders.push(makeFolder(files));
    return folders.at(-1);
  };
}
