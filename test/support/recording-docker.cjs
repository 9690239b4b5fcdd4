// Stands in for docker and kind on a host that we cannot run: it records each command line and keeps a little state.
const { spawn } = require('node:child_process');
const { appendFileSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const { basename, join } = require('node:path');

const folder = process.env.RECORDING_FOLDER;
const stateFile = join(folder, 'state.json');
const state = JSON.parse(readFileSync(stateFile, 'utf8'));
const program = basename(process.argv[1]);
const args = process.argv.slice(2);
const line = [program, ...args].join(' ');
const input = args.includes('--interactive') || args.at(-1) === '-' ? readFileSync(0, 'utf8') : undefined;
appendFileSync(
  join(folder, 'calls'),
  `${JSON.stringify({ line, input, path: process.argv[1], parent: process.ppid })}\n`,
);

const after = (flag) => args[args.indexOf(flag) + 1];

function save(change) {
  writeFileSync(`${stateFile}.${process.pid}`, JSON.stringify({ ...state, ...change }));
  renameSync(`${stateFile}.${process.pid}`, stateFile);
}

function fail(message) {
  console.error(message);
  process.exit(1);
}

// As kind does, this leaves the making of a node to a docker process.
function startSlowNode() {
  spawn('docker', ['run', '--detach', after('--name')], { stdio: 'ignore' });
}

function createCluster() {
  const { networking } = JSON.parse(input);
  if (state.hasSlowNode) return startSlowNode();
  if (state.kindError) fail(state.kindError);
  if (state.withoutIpv6 && networking?.ipFamily === 'dual') {
    save({ hasNetwork: true });
    fail('ERROR: failed to create cluster: failed to get IPv6 address for node');
  }
  writeFileSync(after('--kubeconfig'), state.kubeconfig ?? 'kind: Config\n', { mode: 0o644 });
  save({ hasNetwork: true, clusters: [...state.clusters, after('--name')] });
}

function inspectNode(name) {
  return {
    Name: `/${name}-control-plane`,
    State: { Status: state.nodeState, StartedAt: state.startedAt },
    Config: { Labels: { 'io.x-k8s.kind.role': 'control-plane' } },
    HostConfig: { NetworkMode: 'kind' },
  };
}

function healthyObjects(nodeName) {
  const status = { conditions: [{ type: 'Ready', status: 'True' }], containerStatuses: [{ state: { running: {} } }] };
  const pod = (namespace, labels) => ({ kind: 'Pod', metadata: { namespace, labels }, spec: { nodeName }, status });
  const pods = [
    ...['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-dns'].map((component) =>
      pod('kube-system', { component }),
    ),
    ...(args.includes('--all-namespaces') ? [pod('local-path-storage', { app: 'local-path-provisioner' })] : []),
  ];
  return { items: [{ kind: 'Node', metadata: { name: nodeName }, status }, ...pods] };
}

const answers = {
  'kind create cluster': createCluster,
  'docker run --detach': () => void setTimeout(() => save({ clusters: [args.at(-1)], hasSlowNode: false }), 1_500),
  'docker context inspect': () => state.contextEndpoint,
  'kind version': () => `kind v${state.kindVersion ?? '0.31.0'} go1.25.5`,
  'docker --version': () => state.dockerVersion ?? 'Docker version 28.0.0',
  'docker manifest inspect': () => state.pullError && fail(state.pullError),
  'format {{.ServerVersion}}': () => `28.0.0 4 ${2 ** 33} ${state.cgroupVersion ?? 2} true ["name=${state.security}"]`,
  'format {{.CgroupVersion}}': () => state.cgroupVersion ?? '2',
  '/kind/kubeadm.conf': () => state.kubeadmConfig,
  '{{.Server.Arch}}': () => 'arm64',
  'images import': () => state.importError && fail(state.importError),
  'docker save': () => writeFileSync(after('--output'), ''),
  'docker version': () => (state.engineError ? fail(state.engineError) : '28.0.0'),
  'docker image inspect': () =>
    state.images.includes(args.at(-1))
      ? [{ Id: `sha256:${state.imageId ?? args.at(-1)}`, Architecture: 'amd64', Config: {} }]
      : fail('No such image'),
  'docker pull': () => (state.pullError ? fail(state.pullError) : save({ images: [...state.images, args.at(-1)] })),
  '/kind/version': () => /v\d+\.\d+\.\d+/.exec(line)?.[0],
  'docker network inspect': () => (state.hasNetwork ? String(!state.withoutIpv6) : fail('No such network')),
  'docker ps --all --format': () => state.clusters.join('\n'),
  'docker ps': () => state.clusters.find((name) => line.endsWith(`kind.cluster=${name}`)),
  'docker container inspect': () => [inspectNode(args.at(-1))],
  'docker rm': () => save({ clusters: state.clusters.filter((name) => !args.includes(name)) }),
  'containerd config dump': () => "    sandbox = 'example.test/pause:3.10'",
  'get nodes,pods': () => healthyObjects(after('--')),
  'get namespaces,': () => (state.nodeState === 'running' ? state.objects : fail('the container is not running')),
  'owner=helm': () => state.releases,
  'get deployments,daemonsets': () => state.addOns ?? 'coredns local-path-provisioner',
  'logs --namespace=local-path-storage': () => state.provisionerLog,
  'taints[*].key': () => state.taints,
  'terminated.reason': () => (state.probeError ? fail(state.probeError) : (state.probeEnding ?? 'Completed')),
  'pki/ca.crt': () => state.authority,
};

const answer = Object.entries(answers).find(([words]) => line.includes(words))?.[1]();
if (answer) console.log(typeof answer === 'string' ? answer : JSON.stringify(answer));
