import { defineKind, type ServingCertificate } from 'kubeproof';
import { CLASS, type Order } from '../src/order.js';

export const ORDER = defineKind<Order>({ apiVersion: 'example.test/v1', kind: 'Order' });

export function order(quantity: number, orderClass?: string) {
  const labels = orderClass ? { [CLASS]: orderClass } : undefined;
  return { ...ORDER, metadata: { name: 'o', labels }, spec: { item: 'tea', quantity } };
}

/** How the operator starts on the host. */
export function onHost({ folder }: ServingCertificate, env: Record<string, string>, nodeFlags: string[] = []) {
  return {
    command: ['node', ...nodeFlags, 'build/operator.cjs'],
    env: { SSL_CERT_PATH: `${folder}/tls.crt`, SSL_KEY_PATH: `${folder}/tls.key`, ...env },
    ready: 'Taking orders',
  };
}
