import { join, relative } from 'node:path';
import { type ProcessSource, variable } from '../../os/index.js';
import { Scope } from '../../scope/index.js';
import { formatDuration, isRecord, messageOf, printable, redact } from '../../text/index.js';
import { artifactsFolder } from '../artifacts.js';
import { errorText } from '../results/model.js';
import { anchorOf } from '../results/page.js';
import { toReportedError } from '../results/reported-error.js';
import { buildTrace } from '../trace/build.js';
import type { TracedFinding } from '../trace/highlights.js';
import type { Step } from '../trace/model.js';
import { mentionsOf } from '../trace/object-history.js';
import { CUT_OUTPUT } from '../trace/process-lanes.js';
import { tracePage } from '../trace/page.js';
import type { TracedTraffic } from '../trace/traffic-lanes.js';
import { EvidenceFolder, writeFiles } from './folder.js';
import { gather } from './gather.js';
import { type Gaps, limits } from './limits.js';
import type { ClusterRecorder } from './recorder.js';

export interface Evidence {
  folder: string;
  trace: string;
}

export interface FailedTest {
  title: string[];
  error: unknown;
  start: number;
  failedAt: number;
  steps: Step[];
  recorders: ClusterRecorder[];
  processes: ProcessSource;
  traffic: TracedTraffic[];
  gaps: Gaps;
}

/** In a scope of its own: the test's has often run out of time, and its steps are not ours. */
async function inTime<T>(read: () => Promise<T>): Promise<T> {
  const scope = new Scope('collecting evidence');
  const timer = setTimeout(
    () => scope.abort(new Error(`gave up after ${formatDuration(limits.readingMs)}`)),
    limits.readingMs,
  );
  try {
    return await scope.run(read);
  } finally {
    clearTimeout(timer);
    await scope.close();
  }
}

function findingsOf(error: unknown): TracedFinding[] {
  const findings: unknown[] = isRecord(error) && Array.isArray(error.findings) ? error.findings : [];
  return findings.filter(
    (one): one is TracedFinding => isRecord(one) && typeof one.rule === 'string' && typeof one.message === 'string',
  );
}

/** Under another reporter there will be no report. */
function reportAddress(folder: string): string | undefined {
  const artifacts = artifactsFolder();
  if (variable('REPORT') !== artifacts) return undefined;
  return `${relative(folder, artifacts)}/index.html#${anchorOf(relative(artifacts, folder))}`;
}

export async function collectEvidence({ recorders, gaps, ...test }: FailedTest): Promise<Evidence> {
  const mentions = mentionsOf(toReportedError(test.error).message);
  const [clusters, processes = []] = await inTime(() =>
    Promise.all([
      Promise.all(recorders.map((recorder) => gather(recorder, { start: test.start, mentions, gaps }))),
      gaps.attempt('the output of the host processes', async () => test.processes.reports()),
    ]),
  );
  // Only now are all Secrets known.
  const error = errorText(toReportedError(test.error));

  const folder = await EvidenceFolder.create(artifactsFolder(), test.title, gaps);
  await folder.writeAsItIs('error.txt', printable(`${test.title.join(' › ')}\n\n${error}\n`));
  const trace = join(folder.path, 'trace.html');
  const more = {
    findings: findingsOf(test.error),
    namespaces: recorders.flatMap(({ namespaces }) => [...namespaces]),
    report: reportAddress(folder.path),
    processes,
  };
  const objects = clusters.flatMap(({ histories }) => histories);
  await folder.writeAsItIs(
    'trace.html',
    tracePage(buildTrace({ ...test, ...more, error, objects, gaps: gaps.list() })),
  );

  for (const { command, log, isCut } of processes)
    await folder.write(['processes', redact(command)], 'log', isCut ? `(${CUT_OUTPUT})\n${log}` : log);

  const until = test.failedAt + limits.collectingMs;
  for (const cluster of clusters) {
    const base = clusters.length > 1 ? [cluster.name] : [];
    await writeFiles(folder, base, cluster, { until, gaps }).catch((problem: unknown) =>
      gaps.add(`some files: ${messageOf(problem)}`),
    );
  }
  if (gaps.list().length > 0) await folder.write(['missing'], 'txt', `${gaps.list().join('\n')}\n`);
  return { folder: folder.path, trace };
}
