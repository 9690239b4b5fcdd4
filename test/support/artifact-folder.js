import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { makeFolder, removeFolder } from './temporary-folder.js';

/** An empty folder for each test, as `t.folder`. */
export function useArtifactFolder() {
  const t = {};
  beforeEach(() => void (t.folder = makeFolder()));
  afterEach(() => removeFolder(t.folder));
  return t;
}

/** The text of every file under a folder, by its relative path. */
export function filesUnder(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path, 'utf8')]));
}
