import { expect } from 'chai';
import { connectCluster, SetupError, startCluster } from 'kubeproof';
import { rejectionOf } from '../../support/rejection.js';

describe('cluster options', () => {
  for (const [call, options, message] of [
    [startCluster, { kubernets: '1.33.4' }, 'did you mean "kubernetes"?'],
    [startCluster, 'ipv6', 'options must be an object'],
    [startCluster, { fresh: 'yes' }, 'options.fresh must be true or false'],
    [connectCluster, { kubeconfig: '', contxt: 'a' }, 'did you mean "context"?'],
    [connectCluster, { kubeconfig: 'absent', context: '' }, 'options.context must be a string that is not empty'],
  ]) {
    it(`${call.name} refuses ${JSON.stringify(options)}`, async () => {
      const error = await rejectionOf(call(options));
      expect(error).to.be.instanceOf(SetupError);
      expect(error.message).to.include(message);
    });
  }
});
