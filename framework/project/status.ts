// `kubeproof status` reads the cache and asks Docker about the nodes. It takes no lock and sends no cluster a request,
// so it answers while another command works, and for a cluster that is dead.
import { describeLeftovers } from '../cleanup/index.js';
import { describeKeptSetups } from '../harness/index.js';
import { findOnPath, isAnswering } from '../host/index.js';
import { type ClusterRecord, listNodes, listRecords, projectFolder, stateDirOf } from '../kind/index.js';
import { cachePath, isAlive, namesIn, type ProcessId, runProgram, thisProcess } from '../os/index.js';
import { firstOf, indent, plural, redact, SetupError, startOf, terminalLine } from '../text/index.js';

type Row = [label: string, lines: string[]];

const MOST_LINES = 20;
const LONGEST_COMMAND = 200;

const LIFETIMES: Record<ClusterRecord['lifetime'], string> = {
  kept: 'until `kubeproof down`',
  shared: 'until `kubeproof down`, or in CI until its last user ends',
  temporary: 'until its last user ends',
};

async function describeNodes(record: ClusterRecord): Promise<string> {
  if (!(await isAnswering(record.engine))) return `unknown, since ${record.engine.endpoint} does not answer`;
  const nodes = await listNodes(record);
  const states = [...new Set(nodes.map(({ state }) => state))];
  const counts = states.map((state) => `${nodes.filter((node) => node.state === state).length} ${state}`);
  return `${counts.join(', ') || 'none'}${record.verifiedBoots === undefined ? '; its start has not ended' : ''}`;
}

async function describeUser({ host, pid }: ProcessId): Promise<string> {
  if (host !== thisProcess().host) return `process ${pid}, on another machine or in another container`;
  const ps = findOnPath('ps') && (await runProgram('ps', ['-o', 'args=', '-p', String(pid)], { check: false }));
  const command = ps ? startOf(redact(ps.stdout.trim()), LONGEST_COMMAND) : '';
  return `process ${pid}${command && `: ${command}`}`;
}

function leftoverRows(stateDir: string): Row[] {
  try {
    const { kept, owed } = describeLeftovers(stateDir);
    return [
      ['setup', describeKeptSetups(stateDir)],
      ['kept', kept],
      ['to undo', owed],
    ];
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    return [['to undo', [`unknown, since ${error.problem}`]]];
  }
}

async function clusterRows(record: ClusterRecord): Promise<Row[]> {
  const users = new Map(record.users.filter(isAlive).map((user) => [`${user.host} ${user.pid}`, user]));
  return [
    ['project', [`${record.project}${record.project === projectFolder() ? ' (this one)' : ''}`]],
    ['nodes', [await describeNodes(record)]],
    ['used by', users.size > 0 ? await Promise.all([...users.values()].map(describeUser)) : ['nobody']],
    ['stays', [LIFETIMES[record.lifetime]]],
    ...leftoverRows(stateDirOf(record.name)),
  ];
}

function block(heading: string, rows: Row[]): string {
  const lines = rows.flatMap(([label, values]) =>
    firstOf(values, MOST_LINES).map((value, index) => `${(index ? '' : label).padEnd(8)} ${terminalLine(value)}`),
  );
  return `${terminalLine(heading)}\n${indent(lines.join('\n'))}`;
}

export async function printStatus(): Promise<void> {
  const records = await listRecords();
  const ours = await Promise.all(records.map(async (record) => block(record.name, await clusterRows(record))));
  // Of a cluster that kubeproof did not make, it knows only what was left there.
  const others = namesIn(cachePath('connected')).flatMap((name) => {
    const rows = leftoverRows(cachePath('connected', name));
    const hasAny = rows.some(([, lines]) => lines.length > 0);
    return hasAny ? block('an existing cluster', [['records', [cachePath('connected', name)]], ...rows]) : [];
  });
  const count = `kubeproof has ${records.length > 0 ? plural(records.length, 'cluster') : 'no cluster'} on this machine.`;
  console.log([count, ...ours, ...others].join('\n\n'));
}
