import { expect } from 'chai';
import { findProblems } from '#framework/kind/reuse';

const statusOf = (works) => ({
  conditions: [{ type: 'Ready', status: works ? 'True' : 'False' }],
  containerStatuses: [{ state: works ? { running: {} } : { waiting: {} } }],
});
const node = (name, works = true, spec) => ({ kind: 'Node', metadata: { name }, spec, status: statusOf(works) });
const pod = (name, works = true, nodeName = 'a') => ({
  kind: 'Pod',
  metadata: { name, namespace: 'kube-system', labels: { 'k8s-app': name } },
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

  it('misses the add-ons that the cluster started with, and takes no namesake for them', () => {
    const provisioner = (namespace, works) => ({
      ...pod('', works),
      metadata: { name: 'provisioner-1', namespace, labels: { app: 'local-path-provisioner' } },
    });
    const problemsWith = (...pods) =>
      findProblems(['a'], [node('a'), ...system, ...pods], ['coredns', 'kindnet', 'local-path-provisioner']);
    expect(problemsWith(provisioner('mine'))).to.deep.equal(['kindnet is gone', 'local-path-provisioner is gone']);
    expect(problemsWith(pod('kindnet'), provisioner('local-path-storage', false))).to.eql([
      'provisioner-1 is not ready',
    ]);
    expect(problemsWith(pod('kindnet'), provisioner('local-path-storage'))).to.deep.equal([]);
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
