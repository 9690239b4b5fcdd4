import { cniRaceSuite, referenceDriver } from 'kubeproof/suites';

// Only the search finds this, and it is slow.
process.env.KUBEPROOF_SLOW = '1';
cniRaceSuite({ driver: referenceDriver({ defect: 'announces-too-late' }) });
