import { expect } from 'chai';
import { ApiError } from '#framework/api/index';
import { despiteLag } from '#framework/manifests/index';
import { rejectionOf } from '../../support/rejection.js';

describe('a refusal during an apply', () => {
  const widget = { object: { apiVersion: 'example.test/v1', kind: 'Widget', metadata: { name: 'a' } } };
  const webhook = { object: { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' } };
  const unreachable = new ApiError(500, 'InternalError', 'failed calling webhook "a": connection refused');
  const applyWith = (batch, ...errors) => {
    const work = () => (errors.length > 0 ? Promise.reject(errors.shift()) : Promise.resolve('stored'));
    return despiteLag(widget, batch, new AbortController().signal, work, () => undefined);
  };

  it('is waited out while a webhook of the same apply starts', async () => {
    expect(await applyWith([widget, webhook], unreachable, unreachable)).to.equal('stored');
  });

  it('is final for any other webhook, and for a denial', async () => {
    const denial = new ApiError(400, '', 'admission webhook "a" denied the request');
    expect(await rejectionOf(applyWith([widget], unreachable))).to.equal(unreachable);
    expect(await rejectionOf(applyWith([widget, webhook], denial))).to.equal(denial);
  });
});
