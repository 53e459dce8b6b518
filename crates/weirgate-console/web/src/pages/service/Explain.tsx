import type { JSX } from "preact";
import { Link } from "wouter-preact";
import { api, SERVICE } from "../../api/client";
import { LIVE_MS, useLive, useSession, useSettled, useTraffic } from "../../api/queries";
import type { Explanation } from "../../api/types";
import { serviceLink, useParam } from "../../location";
import { RECENT } from "../../range";
import { Field } from "../../ui/inputs";
import { Badge, Card, Empty, Loaded, Notice, RouteName, type Tone } from "../../ui/parts";
import { type Column, Table } from "../../ui/Table";

type Matched = Explanation["rules"][number];

const VERBS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
const TONES: Partial<Record<Matched["effect"], Tone>> = { refuses: "bad", would_refuse: "warn", admits: "good" };

export function Explain({ service }: { service: string }): JSX.Element {
  const [verb, setVerb] = useParam("verb", "GET");
  const [path, setPath] = useParam("path");
  const [caller, setCaller] = useParam("caller");
  const [address, setAddress] = useParam("address");
  const given = (text: string): string | undefined => text.trim() || undefined;
  const query = useSettled({
    verb: given(verb) ?? "GET",
    path: path.trim(),
    caller: given(caller),
    address: given(address),
  });
  const params = { path: { namespace: useSession().namespace, service }, query };
  const read = () => api.GET(`${SERVICE}/explain`, { params });
  const explanation = useLive(["explain", params], read, LIVE_MS, query.path !== "");
  const pairs = useTraffic(service, RECENT).data?.pairs ?? [];
  const paths = pairs.map(({ route }) => route.replace(/^\S+ /, "").replace(/\{.*?\}/g, "1"));
  const columns: Column<Matched>[] = [
    { title: "Rule", cell: ({ rule }) => <Link href={serviceLink(service, "rules", { edit: rule })}>{rule}</Link> },
    { title: "Kind", cell: (row) => (row.mode === "enforce" ? row.kind : `${row.kind}, ${row.mode}`) },
    { title: "Effect", cell: ({ effect }) => <Badge tone={TONES[effect]}>{effect.replace("_", " ")}</Badge> },
    { title: "Why", kind: "text", cell: (row) => row.text },
  ];
  return (
    <>
      <Card title="A request" hint="Nothing is sent">
        <div class="request inset">
          <Field label="Verb" value={verb} onChange={setVerb} suggestions={VERBS} />
          <Field
            label="Path"
            autofocus
            placeholder="/orders/7"
            value={path}
            onChange={setPath}
            suggestions={[...new Set(paths)]}
          />
          <Field
            label="Caller"
            placeholder="unknown"
            value={caller}
            onChange={setCaller}
            suggestions={[...new Set(pairs.map((pair) => pair.caller))]}
          />
          <Field label="From address" placeholder="Any" value={address} onChange={setAddress} />
        </div>
      </Card>
      {query.path === "" ? (
        <Empty icon="rules" title="What would happen to a request?">
          <p>Type a path to see its route's name, the rules that match it, and the verdict.</p>
        </Empty>
      ) : (
        <Loaded query={explanation}>
          {({ route, caller, verdict, status, rule, rules }) => (
            <>
              <Notice tone={verdict === "ok" ? "good" : "refused"}>
                <b>
                  {verdict === "ok" ? "It reaches the app." : `It is ${verdict} by ${rule}, with status ${status}.`}
                </b>{" "}
                It counts under <RouteName route={route} /> and the caller {caller}.
              </Notice>
              <Card title="Rules that match">
                {rules.length > 0 ? (
                  <Table id="matches" columns={columns} rows={rules} rowKey={(row) => row.rule} />
                ) : (
                  <Empty icon="check" title="No rule in the store matches it" />
                )}
              </Card>
            </>
          )}
        </Loaded>
      )}
    </>
  );
}
