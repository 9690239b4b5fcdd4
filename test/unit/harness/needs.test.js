import { expect } from 'chai';
import { withTest } from 'kubeproof';
import { unmetNeed } from '#framework/harness/selection';
import { rejectionOf } from '../../support/rejection.js';

const cluster = { version: '1.31.4-eks-2d5f260', ipFamilies: ['IPv4'], nodeNames: ['a', 'b'], offers: {} };

describe('needs', () => {
  it('are met by a cluster that has enough', () => {
    expect(unmetNeed({ kubernetes: '>=1.31', ipFamily: 'IPv4', nodes: 2, kind: false }, cluster)).to.equal(undefined);
  });

  it('say what is needed and what there is', () => {
    expect(unmetNeed({ kubernetes: '>=1.32' }, cluster)).to.equal('needs Kubernetes >=1.32; the cluster has 1.31.4');
    expect(unmetNeed({ ipFamily: ['IPv4', 'IPv6'] }, cluster)).to.equal(
      'needs IPv4 and IPv6; the cluster has only IPv4',
    );
    expect(unmetNeed({ nodes: 3 }, cluster)).to.equal('needs 3 nodes; the cluster has 2');
    expect(unmetNeed({ kind: true }, cluster)).to.include('needs access to the nodes');
  });

  it('name the flag that would meet them', () => {
    const reasonFor = (needs, offers = {}) => unmetNeed(needs, { ...cluster, offers });
    expect(reasonFor({ images: true })).to.include('--registry');
    expect(reasonFor({ networkPolicy: true })).to.include('--registry');
    expect(reasonFor({ images: true, disruption: true }, { images: true })).to.include('--allow-disruption');
    expect(reasonFor({ nodeShell: true, disruption: true })).to.include('a shell on the nodes');
    expect(reasonFor({ images: true, containers: false }, { images: true })).to.equal(undefined);
  });

  it('are refused when misspelt, since the test would be skipped for ever', async () => {
    for (const needs of [{ kubernetes: 'newest' }, { ipFamily: 'ipv6' }, { nodes: '2' }, { version: '1.32' }]) {
      const error = await rejectionOf(withTest({ title: 'a', needs }, () => {}));
      expect(error).to.be.instanceOf(TypeError);
      expect(error.message).to.include(`options.needs.${Object.keys(needs)[0]}`);
    }
  });
});
