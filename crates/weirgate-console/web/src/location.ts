/** Every view is a link: what a page shows is kept in its address. */
import { navigate, useSearch } from "wouter-preact/use-browser-location";

type Params = Record<string, string | undefined>;

/** What stays as it is from page to page. */
const CARRIED = ["namespace", "since", "until"];

function address(path: string, params: Params): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
  const query = String(new URLSearchParams(given)).replaceAll("%3A", ":");
  return query ? `${path}?${query}` : path;
}

const current = (): Params => Object.fromEntries(new URLSearchParams(location.search));

/** The address of another page, in the same namespace and range. */
export function link(path: string, params: Params = {}): string {
  const now = current();
  return address(path, { ...Object.fromEntries(CARRIED.map((name) => [name, now[name]])), ...params });
}

export function serviceLink(service: string, tab = "", params: Params = {}): string {
  return link(`/services/${encodeURIComponent(service)}${tab && `/${tab}`}`, params);
}

/** Changes some of this page's parameters. Typing replaces the address; other changes can be gone back from. */
export function setParams(params: Params, replace = false): void {
  navigate(address(location.pathname, { ...current(), ...params }), { replace });
}

export function useParam(name: string, fallback = ""): [string, (value: string) => void] {
  const value = new URLSearchParams(useSearch()).get(name) ?? fallback;
  return [value, (next) => setParams({ [name]: next === fallback ? undefined : next }, true)];
}
