import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { hasErrorCode } from '../../os/index.js';
import { redact, rememberName } from '../../text/index.js';
import { fileNameOf } from '../text/file-name.js';
import type { Gaps } from './gaps.js';
import { limits } from './limits.js';

/** Makes a folder that no other test, round or process has. */
async function claim(wanted: string): Promise<string> {
  await mkdir(dirname(wanted), { recursive: true });
  for (let nth = 1; ; nth++) {
    const path = nth === 1 ? wanted : `${wanted}-${nth}`;
    try {
      await mkdir(path);
      return path;
    } catch (error) {
      if (!hasErrorCode(error, 'EEXIST')) throw error;
    }
  }
}

export class EvidenceFolder {
  private readonly taken = new Set<string>();
  private bytes = 0;

  private constructor(
    readonly path: string,
    private readonly gaps: Gaps,
  ) {}

  static async create(artifacts: string, title: string[], gaps: Gaps): Promise<EvidenceFolder> {
    const names = [...title.slice(0, -1).slice(0, 1), title.at(-1) ?? ''].map(fileNameOf);
    const path = await claim(join(artifacts, ...names));
    // The test's error will point here.
    for (const spelling of [path, relative(process.cwd(), path)]) rememberName(spelling);
    return new EvidenceFolder(path, gaps);
  }

  /** Whatever the names hold, the file lands inside the folder, redacted, and replaces no other. */
  async write(names: string[], extension: string, text: string): Promise<void> {
    const size = Buffer.byteLength(text);
    if (this.bytes + size > limits.folderBytes)
      return this.gaps.add(`${names.join('/')} was left out: the folder is full`);
    this.bytes += size;

    const wanted = join(this.path, ...names.map(fileNameOf));
    let path = `${wanted}.${extension}`;
    for (let nth = 2; this.taken.has(path); nth++) path = `${wanted}-${nth}.${extension}`;
    this.taken.add(path);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, redact(text));
  }
}
