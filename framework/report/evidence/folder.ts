import { appendFile, mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { KubernetesObject } from '@kubernetes/client-node';
import { stringify } from 'yaml';
import { isKind, POD } from '../../objects/index.js';
import { hasErrorCode } from '../../os/index.js';
import { printable, redact, redactDeeply, rememberName } from '../../text/index.js';
import { EVIDENCE_LIST } from '../artifacts.js';
import { type ClusterEvidence, eventLine } from './gather.js';
import { type Gaps, limits } from './limits.js';

// At four bytes a character, this stays under the 255 bytes that file systems allow.
const longest = 60;

/** One harmless path segment, from any text. */
export function fileNameOf(text: string): string {
  const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ['untitled'];
  return [...words.join('-')].slice(0, longest).join('').replace(/-$/, '');
}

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

    const wanted = join(...names.map(fileNameOf));
    let path = `${wanted}.${extension}`;
    for (let nth = 2; this.taken.has(path); nth++) path = `${wanted}-${nth}.${extension}`;
    this.taken.add(path);
    await this.writeAsItIs(path, printable(redact(text)));
  }

  /** For text that is masked already, and has a title in it that must not be. */
  async writeAsItIs(name: string, text: string): Promise<void> {
    const path = join(this.path, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text, { flag: 'wx' });
    await appendFile(join(this.path, EVIDENCE_LIST), `${name}\n`);
  }
}

function groupBy<T>(items: T[], pathOf: (item: T) => string[]): [string[], T[]][] {
  const groups = new Map<string, [string[], T[]]>();
  for (const item of items) {
    const path = pathOf(item);
    const group = groups.get(path.join('/')) ?? [path, []];
    group[1].push(item);
    groups.set(path.join('/'), group);
  }
  return [...groups.values()];
}

function yamlOf(object: KubernetesObject): string {
  return stringify(redactDeeply(object), { lineWidth: 0, aliasDuplicateObjects: false, compat: 'yaml-1.1' });
}

/** The plain files beside the trace, for grep and kubectl. The bulkiest come last, in case time runs out. */
export async function writeFiles(
  folder: EvidenceFolder,
  base: string[],
  evidence: ClusterEvidence,
  { until, gaps }: { until: number; gaps: Gaps },
): Promise<void> {
  const inNamespace = (namespace = '', ...names: string[]) => [...base, 'namespaces', namespace, ...names];

  for (const [path, events] of groupBy(evidence.events, ({ metadata }) => inNamespace(metadata.namespace, 'events'))) {
    await folder.write(path, 'txt', events.map(eventLine).join(''));
  }
  for (const { node, component, text } of evidence.systemLogs)
    await folder.write([...base, 'nodes', node, component], 'log', text);
  for (const { name, namespace, logs, deletedAt, ...kind } of evidence.histories) {
    const pod = deletedAt === undefined ? name : `deleted ${name}`;
    if (isKind(kind, POD))
      for (const { title, text, note } of logs)
        await folder.write(inNamespace(namespace, 'logs', pod, title), 'log', note ? `${text}(${note})\n` : text);
  }

  const fileOf = ({ kind = '', metadata }: KubernetesObject) =>
    metadata?.namespace ? inNamespace(metadata.namespace, kind) : [...base, 'nodes', metadata?.name ?? '', 'node'];
  for (const [path, objects] of groupBy(evidence.objects, fileOf).sort(([, a], [, b]) => a.length - b.length)) {
    const documents = objects.map((object) => {
      if (Date.now() < until) return yamlOf(object);
      gaps.add(`no time was left for some objects of ${path.join('/')}`);
      return `# no time was left for ${object.metadata?.name}\n`;
    });
    await folder.write(path, 'yaml', documents.join('---\n'));
  }
}
