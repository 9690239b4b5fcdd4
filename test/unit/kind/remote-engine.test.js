import { expect } from 'chai';
import { pointTestcontainersAt } from '#framework/host/index';
import { checkPublishedAddress, pointAtHost } from '#framework/kind/remote-engine';
import { rejectionOf } from '../../support/rejection.js';

// Nothing here connects to anything.
describe('an engine on another machine', () => {
  const remote = { endpoint: 'tcp://192.0.2.1:2375' };

  it('is refused unless the config says how to reach the API server', async () => {
    expect((await rejectionOf(checkPublishedAddress(remote, {}))).message).to.match(
      /is on 192\.0\.2\.1[^]*apiServerAddress/,
    );
    await checkPublishedAddress(remote, { networking: { apiServerAddress: '0.0.0.0' } });
    await checkPublishedAddress(remote, { networking: { apiServerPort: 6443 } });
    for (const endpoint of ['tcp://127.0.0.1:2375', 'tcp://[::1]:2375', 'unix:///a.sock'])
      await checkPublishedAddress({ endpoint }, {});
  });

  it("has its name put in the kubeconfig in place of kind's 0.0.0.0", () => {
    const at = (address) => `- cluster:\n    server: https://${address}:4321\n  name: a\n`;
    expect(pointAtHost(at('0.0.0.0'), 'docker')).to.equal(
      '- cluster:\n    server: https://docker:4321\n    tls-server-name: localhost\n  name: a\n',
    );
    expect(pointAtHost(at('127.0.0.1'), 'docker')).to.equal(at('127.0.0.1'));
  });
});

describe('an engine in a VM', () => {
  const { env } = process;
  afterEach(() => (process.env = env));

  for (const [socket, mounted] of [
    ['/Users/a/.colima/default/docker.sock', '/var/run/docker.sock'],
    ['/Users/a/.rd/docker.sock', '/var/run/docker.sock'],
    ['/run/user/1000/docker.sock', undefined],
  ]) {
    it(`at ${socket} has Ryuk mount ${mounted ?? 'that socket'}`, () => {
      process.env = {};
      pointTestcontainersAt({ endpoint: `unix://${socket}`, env: {}, images: { hasRegistry: true } });
      expect(process.env.TESTCONTAINERS_DOCKER_SOCKET_OVERRIDE).to.equal(mounted);
    });
  }
});
