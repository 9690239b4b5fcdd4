import type { KubernetesObject } from '@kubernetes/client-node';
import { nameOf, parseSelector, selectorText } from '../objects/index.js';
import { firstOf } from '../text/index.js';
import { type Fetch, listAll, matcherOf } from '../watch/index.js';

const SHOWN = 5;

/** What the user may have meant: the closest objects of this namespace, and exact matches in others. */
export async function nearMisses({ api, query }: Fetch, signal: AbortSignal): Promise<string[]> {
  const { namespace, name, selector } = query;
  const labelSelector = selectorText(selector) || undefined;
  const fieldSelector = name && `metadata.name=${name}`;
  const isWorthAskingElsewhere = namespace && (labelSelector ?? fieldSelector) && query.kind !== 'Secret';
  const [here, elsewhere] = await Promise.all([
    listAll(api, query, { signal }),
    isWorthAskingElsewhere
      ? // Somebody who may list only this namespace still gets its near misses.
        listAll(api, { ...query, namespace: undefined }, { query: { labelSelector, fieldSelector }, signal }).catch(
          () => undefined,
        )
      : undefined,
  ]);

  const requirements = parseSelector(selector);
  const closeness = ({ metadata }: KubernetesObject): number =>
    requirements.filter((holds) => holds(metadata?.labels ?? {})).length;
  const matches = matcherOf(query);
  const neighbours = here.items.filter((object) => !matches(object)).sort((a, b) => closeness(b) - closeness(a));
  const strangers =
    elsewhere?.items.filter(({ metadata }) => metadata?.namespace !== namespace && metadata?.namespace) ?? [];
  return [
    ...firstOf(
      neighbours.map((object) => `${nameOf(object)}  ${selectorText(object.metadata?.labels) || 'no labels'}`),
      SHOWN,
    ),
    ...firstOf(
      strangers.map((object) => `${nameOf(object)}  matches, but is in ${object.metadata?.namespace}`),
      SHOWN,
    ),
  ];
}
