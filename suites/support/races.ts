import type { TrialContext } from 'kubeproof/races';

/** What a scenario on scripted pods must know while the controller manager is being disturbed. */
export interface Race extends Pick<TrialContext, 'delays' | 'settle'> {
  /** The scripted node for its pods. */
  node: string;
}
