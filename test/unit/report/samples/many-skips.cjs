const { slow } = require('kubeproof/mocha');

describe('seeds', () => {
  for (let seed = 1; seed <= 9; seed++) slow(`early ${seed}`, () => {});
  it('passes', () => {});
  for (let seed = 1; seed <= 4; seed++) slow(`late ${seed}`, () => {});
});
