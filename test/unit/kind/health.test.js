import { expect } from 'chai';
import { findProblems } from '#framework/kind/reuse';

const statusOf = (works) => ({
  conditions: [{ type: 'Ready', status: works ? 'True' : 'False' }],
  containerStatuses: [{ state: works ? { running: {} } : { waiting: {} } }],
});
const node = (name, works = true, spec) => ({ kind: 'Node', metadata: { name }, spec, status: statusOf(works) });
const pod = (name, works = true, nodeName = 'a') => ({
  kind: 'Pod',
  metadata: { name, labels: { 'k8s-app': name } },
  spec: { nodeName },
  status: statusOf(works),
});

describe("a kept cluster's health", () => {
  const system = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-dns'].map((name) =>
    pod(name),
  );

  it('ignores nodes and pods that tests added', () => {
    const added = [node('scripted', false), pod('kube-proxy', false, 'scripted'), pod('mine', false)];
    expect(findProblems(['a'], [node('a'), ...system, ...added])).to.deep.equal([]);
  });

  it('names nodes that are absent, not ready or cordoned', () => {
    const nodes = [node('a', false), node('b', true, { unschedulable: true })];
    expect(findProblems(['a', 'b', 'c'], [...nodes, ...system])).to.deep.equal([
      'a is not ready',
      'b is cordoned',
      'c is not ready',
    ]);
  });

  it('names system pods that are gone or not working', () => {
    const pods = [pod('etcd', false), ...system.slice(1, -1), pod('kube-proxy', false)];
    expect(findProblems(['a'], [node('a'), ...pods])).to.deep.equal([
      'kube-dns is gone',
      'etcd is not ready',
      'kube-proxy is not ready',
    ]);
  });
});
