import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { useOverview } from "../../api/queries";
import { byName } from "../../format";
import { link, useParam } from "../../location";
import { RECENT } from "../../range";
import { Page } from "../../shell/Page";
import { HealthDot } from "../../ui/figures";
import { matches, Search } from "../../ui/inputs";
import { Loaded } from "../../ui/parts";
import { NoServices } from "../Overview";
import { ServiceRules } from "./ServiceRules";

/** Every service's rules, one service at a time. */
export function RulesPage(): JSX.Element {
  const overview = useOverview(RECENT);
  const [search, setSearch] = useState("");
  const names = (overview.data?.services ?? []).toSorted((a, b) => byName(a.service, b.service));
  // It opens with the service that is worst then, and stays there.
  const worst = useRef<string>();
  worst.current ??= overview.data?.services[0]?.service;
  const [service] = useParam("service", worst.current);
  const { isSuccess } = overview;
  useEffect(() => {
    if (isSuccess) document.querySelector(".master [aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [isSuccess]);
  return (
    <Page title="Rules" ranged>
      <Loaded query={overview}>
        {() =>
          service === "" ? (
            <NoServices />
          ) : (
            <div class="master">
              <nav class="card" aria-label="Services">
                <Search label="Filter services" value={search} onChange={setSearch} />
                <div class="results">
                  {names
                    .filter((row) => matches(search, row.service))
                    .map((row) => (
                      <Link
                        key={row.service}
                        href={link("/rules", { service: row.service })}
                        aria-current={row.service === service}
                      >
                        <HealthDot health={row.health} />
                        <span class="cut">{row.service}</span>
                      </Link>
                    ))}
                </div>
              </nav>
              <div class="stack">
                <ServiceRules key={service} service={service} />
              </div>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
