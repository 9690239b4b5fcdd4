// Prints a line for all that a run could leave behind. It runs under `kubeproof exec`, and mends nothing itself.
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { execa } from 'execa';
import { KIND_CLUSTER_LABEL } from '#framework/kind/nodes';
import { ATTACHED_LABEL } from '#framework/kind/remove';

const linesOf = async (file, args) => (await execa(file, args, { lines: true })).stdout;
const ALWAYS_CHANGING = /^(events|leases)\b/;

async function objects() {
  const kinds = await linesOf('kubectl', ['api-resources', '--verbs=list', '--output=name']);
  const wanted = kinds.filter((kind) => !ALWAYS_CHANGING.test(kind)).join(',');
  const { stdout } = await execa('kubectl', ['get', wanted, '--all-namespaces', '--output=json']);
  return JSON.parse(stdout).items.map(({ kind, metadata: { namespace, name, labels }, spec }) =>
    JSON.stringify({ kind, namespace, name, labels, taints: spec?.taints }),
  );
}

async function nodeFiles(node) {
  const find = ['find', '/etc/kubernetes', '/etc/cni', '-type', 'f', '-exec', 'sha256sum', '{}', '+'];
  return (await linesOf('docker', ['exec', node, ...find])).map((line) => `${node} ${line}`);
}

async function containers() {
  const cluster = basename(dirname(process.env.KUBECONFIG));
  const format = `container {{.ID}} {{.State}} {{.Label "${KIND_CLUSTER_LABEL}"}}{{.Label "${ATTACHED_LABEL}"}}`;
  const all = await linesOf('docker', ['ps', '--all', '--format', format]);
  return all.filter((line) => line.endsWith(cluster));
}

function undoRecords() {
  const folders = ['undo', 'faults'].map((folder) => join(dirname(process.env.KUBECONFIG), folder));
  return folders.filter(existsSync).flatMap((folder) => readdirSync(folder).map((file) => join(folder, file)));
}

const nodes = (await linesOf('kubectl', ['get', 'nodes', '--output=name'])).map((line) => line.replace('node/', ''));

console.log((await Promise.all([objects(), ...nodes.map(nodeFiles), containers(), undoRecords()])).flat().join('\n'));
