import type { KubernetesObject } from '@kubernetes/client-node';
import { stringify } from 'yaml';
import { redactDeeply } from '../../text/index.js';
import { eventLine } from './events.js';
import type { EvidenceFolder } from './folder.js';
import type { Gaps } from './gaps.js';
import type { ClusterEvidence } from './gather.js';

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
  for (const { kind, name, namespace, logs, deletedAt } of evidence.biographies) {
    const pod = deletedAt === undefined ? name : `deleted ${name}`;
    if (kind === 'Pod')
      for (const { title, text } of logs) await folder.write(inNamespace(namespace, 'logs', pod, title), 'log', text);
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
