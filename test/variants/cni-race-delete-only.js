// The whole suite must pass against a system that is shaped like Linkerd's. It is no part of the default run:
//   npx kubeproof exec -- mocha test/variants/cni-race-delete-only.js
import { cniRaceSuite } from 'kubeproof/suites';
import { deleteOnlyDriver } from '#suites/cni-race/support/reference-driver';

cniRaceSuite({ driver: deleteOnlyDriver() });
