import { cniRaceSuite, referenceDriver } from 'kubeproof/suites';

// The case that finds this is a slow one.
process.env.KUBEPROOF_SLOW = '1';
cniRaceSuite({ driver: referenceDriver({ defect: 'repairs-only-once' }), patience: 40_000 });
