// client-node's 900 modules take longer to load than all else between a command and its first test, so it is imported
// only when it is needed. A typed client is handed out at once, and its first call waits for that import.
import { createRequire } from 'node:module';
import type * as ClientNode from '@kubernetes/client-node';
import type { ApiConstructor, ApiType, Configuration, RequestContext, ResponseContext } from '@kubernetes/client-node';
import { SetupError } from '../text/index.js';
import type { Answer, ApiRequest } from './transport.js';

type Ask = (request: ApiRequest) => Promise<Answer>;

// Only the path of the URLs that client-node builds is used.
const PLACEHOLDER = 'https://api.invalid';

let loaded: typeof ClientNode | undefined;

export async function importClientNode(): Promise<typeof ClientNode> {
  return (loaded ??= await import('@kubernetes/client-node'));
}

/** Only for `client.kubeConfig`, which is synchronous. Node cannot require a module while an `import()` of it is under way. */
export function requireClientNode(): typeof ClientNode {
  try {
    return (loaded ??= createRequire(import.meta.url)('@kubernetes/client-node') as typeof ClientNode);
  } catch (cause) {
    throw new SetupError(
      'client.kubeConfig cannot load @kubernetes/client-node, as happens while an import() of it has not finished',
      "await import('@kubernetes/client-node') first, or import it at the top of the file",
      { cause },
    );
  }
}

/** Sends a typed client's calls through our transport, the one hook that all of client-node's majors share. */
async function configurationFor(ask: Ask): Promise<Configuration> {
  const { createConfiguration, ResponseContext, ServerConfiguration, wrapHttpLibrary } = await importClientNode();

  async function send(context: RequestContext): Promise<ResponseContext> {
    const { code, headers, body } = await ask({
      method: context.getHttpMethod(),
      path: context.getUrl().slice(PLACEHOLDER.length),
      headers: context.getHeaders(),
      body: context.getBody(),
      signal: context.getSignal(),
    });
    const readers = {
      text: () => Promise.resolve(body.toString()),
      binary: () => Promise.resolve(body),
      stream: () => new Blob([body]).stream(),
    };
    return new ResponseContext(code, headers as Record<string, string>, readers);
  }
  const baseServer = new ServerConfiguration(PLACEHOLDER, {});
  return createConfiguration({ baseServer, httpApi: wrapHttpLibrary({ send }) });
}

export function typedClient<T extends ApiType>(Api: ApiConstructor<T>, ask: Ask): T {
  // A client reads its configuration only in its calls, all of which are asynchronous.
  const configuration = {} as Configuration;
  let filled: Promise<unknown> | undefined;
  return new Proxy(new Api(configuration), {
    get(api, name) {
      const member: unknown = Reflect.get(api, name);
      if (typeof member !== 'function' || name in Object.prototype) return member;
      return async (...args: unknown[]): Promise<unknown> => {
        await (filled ??= configurationFor(ask).then((made) => Object.assign(configuration, made)));
        return Reflect.apply(member, api, args);
      };
    },
  });
}
