import { expect } from 'chai';
import { chooseEngine } from '#framework/host/choose-engine';

describe('the choice of engine', () => {
  const context = { name: 'desktop', endpoint: 'unix:///desktop.sock' };
  const root = { hasSocket: false, isRootOnDebian: true };

  it('follows DOCKER_HOST, then the context, then the socket, even as root on Debian', () => {
    const endpointOf = (settings) => chooseEngine({ ...root, hasSocket: true, ...settings }).endpoint;
    expect(endpointOf({ dockerHost: 'unix:///a.sock', context })).to.equal('unix:///a.sock');
    expect(endpointOf({ context })).to.equal(context.endpoint);
    expect(endpointOf({})).to.equal('unix:///var/run/docker.sock');
  });

  it('is the private one only with nothing configured, as root on Debian', () => {
    expect(chooseEngine(root).source).to.equal('private');
    expect(chooseEngine({ ...root, isRootOnDebian: false })).to.equal(undefined);
  });

  it('knows the private one again in the environment that it gives to commands', () => {
    const engine = chooseEngine(root);
    expect(chooseEngine({ ...root, dockerHost: engine.env.DOCKER_HOST })).to.include({
      source: 'private',
      endpoint: engine.endpoint,
    });
  });

  it('turns Ryuk off only on the private one', () => {
    expect(chooseEngine(root).env.TESTCONTAINERS_RYUK_DISABLED).to.equal('true');
    expect(chooseEngine({ ...root, context }).env).to.deep.equal({});
  });
});
