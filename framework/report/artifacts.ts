// The artifacts folder is shared with other programs, which like the same names: `results.json`, `index.html`,
// `junit.xml`. So a file there is replaced or removed only if its content shows that it is ours, and an evidence folder
// loses only the files that it lists as its own. Anything else in the way is an error that names it.
import * as fs from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { hasErrorCode, packagePath, readStoredFile, type StoredFormat, variable } from '../os/index.js';
import { markup, Markup, messageOf, SetupError } from '../text/index.js';

/** How a file of ours is told from another's: by its format, or by a pattern that its text matches. */
export type Signature = StoredFormat | RegExp;

export const MOVE_IT = 'move that file away, or choose another folder with --artifacts or KUBEPROOF_ARTIFACTS';
export const OWN_PAGE = /^<!doctype html>\n[^]{0,600}<title>[^<]* · kubeproof( trace)?<\/title>/;
export const viewerFile = (name: string): string => fs.readFileSync(packagePath('dist/viewer', name), 'utf8');

/** The frame by which `OWN_PAGE` knows our pages. Nothing is fetched, and nothing runs but what `policy` adds. */
export function htmlPage(title: string, styleSheet: string, body: Markup, policy = ''): string {
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'${new Markup(policy)}">
<title>${title}</title>
<style>${new Markup(viewerFile(styleSheet))}</style>
${body}
</html>
`.source;
}

/** In each evidence folder: the paths of the files that we wrote there, one a line. */
export const EVIDENCE_LIST = '.kubeproof-files';

// What an evidence folder without that list holds. It is from 0.1.0, or has been through an upload that drops dot files.
const USUAL_EVIDENCE =
  /^(trace\.html|(error|missing)\.txt|([^/]+\/)?(namespaces\/[^/]+\/([^/]+\.yaml|events\.txt|logs\/[^/]+\/[^/]+\.log)|nodes\/[^/]+\/(node\.yaml|[^/]+\.log)))$/;

export function artifactsFolder(): string {
  return resolve(variable('ARTIFACTS') ?? 'artifacts');
}

function statOf(path: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(path);
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
    throw error;
  }
}

const foreign = (path: string) => new SetupError(`${path} was not written by kubeproof`, MOVE_IT);

/** Undefined if there is no such file. */
export function readArtifact<T>(path: string, format: StoredFormat): T | undefined {
  if (statOf(path)?.isFile() === false) throw foreign(path);
  return readStoredFile<T>(path, format);
}

/** Throws unless the path is free or holds a file of ours. */
export function assertReplaceable(path: string, signature: Signature): void {
  if (!(signature instanceof RegExp)) return void readArtifact(path, signature);
  const stat = statOf(path);
  if (stat && !(stat.isFile() && signature.test(fs.readFileSync(path, 'utf8')))) throw foreign(path);
}

export function makeFolder(folder: string): void {
  try {
    fs.mkdirSync(folder, { recursive: true });
  } catch (cause) {
    const problem = `cannot make the artifacts folder: ${messageOf(cause)}`;
    throw new SetupError(problem, 'choose another with --artifacts', { cause });
  }
}

/** Whole or not at all. It is synchronous, since the reports are also written while the process exits. */
export function writeArtifact(path: string, signature: Signature, text: string): void {
  makeFolder(dirname(path));
  assertReplaceable(path, signature);
  const draft = join(dirname(path), `.${basename(path)}.${process.pid}.tmp`);
  try {
    fs.writeFileSync(draft, text);
    fs.renameSync(draft, path);
  } catch (cause) {
    fs.rmSync(draft, { force: true });
    // An older report must not stand for this run.
    fs.rmSync(path, { force: true });
    const fix = 'make room there, or choose another folder with --artifacts';
    throw new SetupError(`cannot write ${path}: ${messageOf(cause)}`, fix, { cause });
  }
}

/** Does each, whatever becomes of the others, and returns what they threw. */
export function attemptAll(...writes: (() => void)[]): unknown[] {
  return writes.flatMap((write) => {
    try {
      write();
      return [];
    } catch (error) {
      return [error];
    }
  });
}

function evidenceFilesIn(folder: string): string[] {
  const [list, trace] = [join(folder, EVIDENCE_LIST), join(folder, 'trace.html')];
  if (statOf(list)?.isFile()) return [...fs.readFileSync(list, 'utf8').split('\n'), EVIDENCE_LIST];
  if (!statOf(trace)?.isFile() || !OWN_PAGE.test(fs.readFileSync(trace, 'utf8'))) return [];
  return fs.readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => USUAL_EVIDENCE.test(name));
}

/** Removes our files from an evidence folder, and the folders that this leaves empty. */
export function removeEvidence(artifacts: string, evidence: string): void {
  const root = fs.realpathSync(artifacts);
  const folder = resolve(root, evidence);
  if (!folder.startsWith(root + sep)) return;
  for (const path of evidenceFilesIn(folder).map((name) => resolve(folder, name))) {
    // Neither `..` nor a link may lead out of the folder.
    if (!path.startsWith(folder + sep) || !statOf(path)?.isFile() || fs.realpathSync(path) !== path) continue;
    fs.rmSync(path);
    for (let above = dirname(path); above !== root && fs.readdirSync(above).length === 0; above = dirname(above))
      fs.rmdirSync(above);
  }
}
