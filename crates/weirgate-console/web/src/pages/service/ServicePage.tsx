import type { JSX } from "preact";
import { Link } from "wouter-preact";
import { serviceLink } from "../../location";
import { Page } from "../../shell/Page";
import { Empty } from "../../ui/parts";
import { Instances } from "../Instances";
import { ServiceRules } from "../rules/ServiceRules";
import { Suggestions } from "../rules/Suggestions";
import { Explain } from "./Explain";
import { ImpactTab } from "./Impact";
import { TrafficTab } from "./Traffic";

const TABS: [path: string, label: string, view: (props: { service: string }) => JSX.Element][] = [
  ["", "Traffic", TrafficTab],
  ["rules", "Rules", ServiceRules],
  ["suggest", "Suggest", Suggestions],
  ["instances", "Instances", Instances],
  ["impact", "Impact", ImpactTab],
  ["explain", "Explain", Explain],
];

export function ServicePage({ service, tab = "" }: { service: string; tab?: string }): JSX.Element {
  const View = TABS.find(([path]) => path === tab)?.[2];
  const tabs = TABS.map(([path, label]) => ({ label, href: serviceLink(service, path), isCurrent: path === tab }));
  return (
    <Page title={service} isService ranged={tab === "" || tab === "rules"} tabs={tabs}>
      {View ? (
        <View service={service} />
      ) : (
        <Empty icon="search" title="There is no such page">
          <Link href={serviceLink(service)}>Go to the traffic of {service}</Link>
        </Empty>
      )}
    </Page>
  );
}
