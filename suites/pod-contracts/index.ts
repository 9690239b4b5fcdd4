import { concurrently, useCluster, useNamespace, type DefineScenario } from 'kubeproof/mocha';
import { checkArguments, checkSettings, optionsOf, wholeNumber } from '#arguments';
import * as v from 'valibot';
import { schemas } from '../support/index.js';
import { admission } from './cases/admission.js';
import { autoscaling } from './cases/autoscaling.js';
import { devices } from './cases/devices.js';
import { disruptionBudgets } from './cases/disruption-budgets.js';
import { kubeletEviction } from './cases/kubelet-eviction.js';
import { containerRestarts, startLatency } from './cases/lifecycle-events.js';
import { nodeRestriction } from './cases/node-restriction.js';
import { podAddresses } from './cases/pod-addresses.js';
import { podsFromFiles, podsFromUrl } from './cases/pod-sources.js';
import { rbac } from './cases/rbac.js';
import { affinity, schedulerCache } from './cases/scheduling.js';
import { volumes } from './cases/volumes.js';

/** The options of `podContractsSuite`. */
export interface PodContractsSuiteOptions {
  /** How many scenarios run at once, with up to six pods each. The default is 8. */
  concurrency?: number;
  /** How long the scheduler may take to place a pod whose obstacle has gone, in milliseconds. The default is 20 s. */
  schedulingLag?: number;
}

export { judgePodAddresses, type AddressedPod } from './oracle/index.js';

// The plugins mount folders of the node.
const labels = { 'pod-security.kubernetes.io/enforce': 'privileged' };

/** Registers the tests of the contracts that pods rely on with mocha. */
export function podContractsSuite(options: PodContractsSuiteOptions = {}): void {
  checkSettings(
    'podContractsSuite()',
    options,
    optionsOf({ concurrency: wholeNumber(1), schedulingLag: schemas.lag }),
    'options',
  );
  checkArguments('podContractsSuite', arguments, { options: v.unknown() });
  const { concurrency = 8, schedulingLag = 20_000 } = options;

  describe('pod-contracts', () => {
    // Every case runs the fixture image, which only kind's nodes can be given.
    useCluster().skipUnless({ kind: true });

    concurrently('side by side', { limit: concurrency, labels }, (scenario) => {
      const under =
        (contract: string): DefineScenario =>
        (title, ...rest) =>
          scenario(`${contract}: ${title}`, ...rest);

      // The longest come first.
      volumes(under('Volumes'));
      autoscaling(under('Autoscaling'));
      kubeletEviction(under('Kubelet eviction'));
      affinity(under('Scheduling'), schedulingLag);
      podsFromFiles(under('Pod sources'));
      containerRestarts(under('Lifecycle events'));
      admission(under('Admission'));
      podAddresses(under('Pod addresses'));
      disruptionBudgets(under('Disruption budgets'));
      rbac(under('RBAC'));
      nodeRestriction(under('NodeRestriction'));
    });

    describe('alone', () => {
      const t = useNamespace({ labels });
      // First, because a restarted kubelet counts its pods again.
      startLatency(t);
      schedulerCache(t);
      podsFromUrl(t);
      devices(t);
    });
  });
}
