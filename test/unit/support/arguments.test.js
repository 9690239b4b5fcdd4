import { expect } from 'chai';
import { SetupError } from 'kubeproof';
import * as suites from 'kubeproof/suites';
import { deleteOnlyDriver } from '#suites/cni-race/support/reference-driver';
import { pod, service, state } from '../../support/endpoints-objects.js';
import { JobHistory } from '../../support/job-history.js';

const target = { service: service(), family: 'IPv4' };
const { states } = new JobHistory();
const driver = suites.referenceDriver();
const seen = { contract: driver.contract, settings: { modes: [] }, nodes: ['worker'], changes: [] };
const ns = { cluster: {}, pods() {} };

const mistakes = {
  cniRaceSuite: [
    [[{ known: [{ id: 'a', versions: '*', rule: 'b', systemVersions: 'old' }] }], /must be a semver range/],
    [[{ driver: { ...deleteOnlyDriver(), modes: undefined } }], /has label mode, but its contract has no label/],
    [[{ patients: 1000 }], /did you mean "patience"/],
    [[{ patience: '1m' }], /positive number of milliseconds/],
    [[driver], /options.name is not known/],
    [[{ driver: suites.referenceDriver }], /options.driver must be an object with name, contract/],
    [[{ driver: { ...driver, ownAccess: ['evict'] } }], /ownAccess\[0\] must be one of/],
    [[{ known: [{ id: 'k#1', rule: 'event', versions: 'old' }] }], /semver range/],
  ],
  endpointsSuite: [
    [[{ lag: 15 }], /milliseconds, 1000 or more/],
    [[{ maxEndpointsPerSlice: 0 }], /at least 1/],
    [[{ seeds: 7 }], /seeds must be a list/],
    [[{ clusterDomain: '' }], /not empty/],
  ],
  expectedBackends: [
    [[state(), service()], /target.metadata is not known/],
    [[state(), { ...target, port: 80 }], /port must be a string/],
  ],
  expectedRecords: [[[state(), { ...target, family: 'ipv4' }], /one of 'IPv4', 'IPv6'/]],
  istioDriver: [
    [[{ version: '1.30' }], /must be a version/],
    [[{ installedMode: 'evict' }], /one of 'repair', 'delete', 'label'/],
    [[{ namespace: undefined }], /namespace must be a string/],
  ],
  jobReplacementSuite: [
    [[{ seed: [1] }], /did you mean "seeds"/],
    [[{ concurrency: 0 }], /at least 1/],
  ],
  judgeCalls: [[['web', [pod('a')], []], /backends\[0\] must be a string/]],
  judgeCniRepair: [
    [[{ ...seen, event: [] }], /did you mean "events"/],
    [[{ ...seen, nodes: [] }], /at least one/],
    [[{ ...seen, changes: Promise.resolve([]) }], /changes must be a list/],
  ],
  judgeDnsAnswer: [[['web', [], Promise.resolve()], /answer.answers is missing/]],
  judgeEndpoints: [
    [[{ ...state(), slices: undefined }], /state.slices must be a list/],
    [[state(), { lag: 1000 }], /options.lag is not known/],
  ],
  judgeJobs: [
    [[states, 5000], /options must be an object/],
    [[states.map(({ value }) => value)], /history\[0\].time is missing/],
    [[Promise.resolve(states)], /a list of states/],
    [[states, { lag: 5 }], /milliseconds/, SetupError],
  ],
  judgePodAddresses: [
    [[[], ['IPv4']], /pods must have at least one/],
    [[[{ pod: pod('a'), seen: [] }], 'IPv4'], /families must be a list/],
  ],
  podContractsSuite: [
    [[{ concurency: 2 }], /did you mean "concurrency"/, SetupError],
    [[{ schedulingLag: '20000' }], /milliseconds/, SetupError],
    [[{}, {}], /one too many/],
  ],
  recordJobs: [
    [['shop'], /must be a namespace/],
    [[ns, { timeout: 1000 }], /options.timeout is not known/],
    [[ns, { lag: 5 }], /milliseconds/, SetupError],
  ],
  referenceDriver: [[[{ defect: 'typo' }], /one of 'repair-does-nothing'/]],
};

describe("the functions of 'kubeproof/suites'", () => {
  for (const [name, call] of Object.entries(suites)) {
    it(`${name} refuses what it would misread`, async () => {
      for (const [given, message, type = TypeError] of mistakes[name]) {
        const error = await (async () => call(...given))().catch((thrown) => thrown);
        expect(error, String(message)).to.be.instanceOf(type);
        expect(error.message).to.include(name).and.match(message);
      }
    });
  }

  it('take a state that holds more than the oracle reads', () => {
    expect(suites.judgeEndpoints({ ...state(), deployments: [] })).to.deep.equal([]);
  });
});
