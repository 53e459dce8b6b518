import { useQuery } from "@tanstack/preact-query";
import type { JSX } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { Link, Route, Switch, useLocation } from "wouter-preact";
import { answer, api, isProblem, Problem, token } from "../api/client";
import { LIVE_MS, SessionContext } from "../api/queries";
import { link, useParam } from "../location";
import { Access } from "../pages/Access";
import { Addresses } from "../pages/Addresses";
import { AlertsPage } from "../pages/alerts/AlertsPage";
import { InstancesPage } from "../pages/Instances";
import { OverviewPage } from "../pages/Overview";
import { RulesPage } from "../pages/rules/RulesPage";
import { ServicePage } from "../pages/service/ServicePage";
import { TopologyPage } from "../pages/topology/TopologyPage";
import { Empty, Notice } from "../ui/parts";
import { Toasts } from "../ui/toasts";
import { Login } from "./Login";
import { Page } from "./Page";
import { Sidebar } from "./Sidebar";

export function App(): JSX.Element | null {
  const { data, error } = useQuery({
    queryKey: ["session"],
    queryFn: () => (token() ? answer(api.GET("/api/v1/session")) : Promise.reject(new Problem(401, "no token"))),
    refetchInterval: (query) => !isProblem(query.state.error, 401) && LIVE_MS,
    refetchOnWindowFocus: (query) => !isProblem(query.state.error, 401),
  });
  const [namespace] = useParam("namespace", data?.namespace);
  const [path] = useLocation();
  if (isProblem(error, 401) || (error && !data)) return <Login error={error} />;
  if (!data) return null;
  return (
    <SessionContext.Provider value={{ ...data, namespace }}>
      <div class={error || data.store_error ? "shell stale" : "shell"} key={namespace}>
        <a class="skip button" href="#page">
          Skip to the page
        </a>
        <Sidebar />
        <main id="page" tabIndex={-1}>
          {data.store_error && (
            <Notice tone="bad">
              <b>The store is away.</b> Nodes keep their last rules and queue their counts.
            </Notice>
          )}
          <Pages key={path} />
        </main>
      </div>
      <Toasts />
    </SessionContext.Provider>
  );
}

function Pages(): JSX.Element {
  const [error] = useErrorBoundary((error) => console.error(error));
  useLayoutEffect(() => {
    scrollTo(0, 0);
    if (document.activeElement === document.body) document.querySelector("main")?.focus({ preventScroll: true });
  }, []);
  if (error) return <Notice tone="bad">This page could not be drawn: {String(error)}. Reload to try again.</Notice>;
  return (
    <Switch>
      <Route path="/" component={OverviewPage} />
      <Route path="/services/:service/:tab?">{(params) => <ServicePage {...params} />}</Route>
      <Route path="/topology" component={TopologyPage} />
      <Route path="/instances" component={InstancesPage} />
      <Route path="/rules" component={RulesPage} />
      <Route path="/alerts/:tab?">{(params) => <AlertsPage {...params} />}</Route>
      <Route path="/addresses" component={Addresses} />
      <Route path="/access" component={Access} />
      <Route>
        <Page title="Not found">
          <Empty icon="search" title="There is no such page">
            <Link href={link("/")}>Go to the overview</Link>
          </Empty>
        </Page>
      </Route>
    </Switch>
  );
}
