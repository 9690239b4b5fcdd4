import { expect } from 'chai';
import { istioAgentFor } from '#suites/cni-race/support/istio-driver';

const installed = (container = {}) => ({
  metadata: { name: 'istio-cni-node', namespace: 'mesh' },
  spec: {
    template: {
      metadata: { labels: { 'k8s-app': 'istio-cni-node' } },
      spec: { containers: [{ name: 'install-cni', env: [{ name: 'REPAIR_ENABLED', value: 'x' }], ...container }] },
    },
  },
});
const place = { namespace: 'test-1', node: 'worker' };

describe("the copy of Istio's agent", () => {
  it("has the test's modes, for the test's namespace and node alone", () => {
    const original = installed();
    const { metadata, spec } = istioAgentFor(original, place, { modes: ['delete', 'label'], message: 'lost' });
    const { containers, affinity } = spec.template.spec;
    expect(containers[0].env.map(({ name, value }) => `${name}=${value}`))
      .to.include.members([
        'REPAIR_ENABLED=true',
        'REPAIR_REPAIR_PODS=false',
        'REPAIR_DELETE_PODS=true',
        'REPAIR_LABEL_PODS=true',
        'REPAIR_INIT_CONTAINER_TERMINATION_MESSAGE=lost',
        'REPAIR_FIELD_SELECTORS=metadata.namespace=test-1',
      ])
      .but.not.include('REPAIR_ENABLED=x');
    expect(JSON.stringify(affinity)).to.include('"values":["worker"]');
    expect(metadata.namespace).to.equal('mesh');
    expect(spec.template.metadata.labels).to.include({ 'k8s-app': 'istio-cni-node', ...spec.selector.matchLabels });
    expect(original).to.eql(installed());
  });

  it("mounts the node's processes exactly once", () => {
    for (const volumeMounts of [undefined, [{ name: 'cni-host-procfs', mountPath: '/host/proc' }]]) {
      const copy = istioAgentFor(installed({ volumeMounts }), place, { modes: ['repair'] });
      expect(copy.spec.template.spec.containers[0].volumeMounts).to.have.length(1);
    }
  });

  it("refuses a DaemonSet that is not the chart's", () => {
    expect(() => istioAgentFor(installed({ name: 'other' }), place, { modes: [] })).to.throw(
      /no container install-cni/,
    );
  });
});
