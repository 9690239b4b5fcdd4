import { expect } from 'chai';
import { contentIdOf } from '#framework/host/index';
import { contentReference, qualify } from '#framework/kind/load-image';

describe('image names', () => {
  const id = `sha256:${'0123456789abcdef'.repeat(4)}`;

  for (const [image, stored, repository] of [
    ['web', /^[a-z.]+\/library\/web:latest$/, 'web'],
    ['shop/web:dev', /^[a-z.]+\/shop\/web:dev$/, 'shop/web'],
    ['localhost:5000/web', /^localhost:5000\/web:latest$/, 'localhost:5000/web'],
    ['example.test/web:1@sha256:ff', /^example\.test\/web:1@sha256:ff$/, 'example.test/web'],
  ]) {
    it(`${image} gets containerd's full name and a tag from its content`, () => {
      expect(qualify(image)).to.match(stored);
      expect(contentReference(image, id)).to.equal(`${repository}:kubeproof-0123456789ab`);
    });
  }

  it('a rebuild keeps its tag unless its layers or settings have changed', () => {
    const built = { Id: id, RootFS: { Layers: ['a'] }, Config: { Env: ['A=1'] } };
    expect(contentIdOf({ ...built, Id: 'sha256:ff' })).to.equal(contentIdOf(built));
    for (const change of [{ RootFS: { Layers: ['b'] } }, { Config: { Env: ['A=2'] } }]) {
      expect(contentIdOf({ ...built, ...change })).not.to.equal(contentIdOf(built));
    }
  });

  it('an image given by its ID gets a name', () => {
    expect(contentReference(id, id)).to.equal('kubeproof/unnamed:kubeproof-0123456789ab');
  });
});
