import type { kind } from 'pepr';

/** As an IngressClass does, this label says which copy of the operator serves an order. */
export const CLASS = 'example.test/class';
export const FINALIZER = 'example.test/invoice';

export class Order {
  apiVersion?: string;
  kind?: string;
  metadata?: kind.GenericKind['metadata'];
  spec?: { item: string; quantity: number };
  status?: { conditions: { type: string; status: string; observedGeneration?: number }[] };
}
