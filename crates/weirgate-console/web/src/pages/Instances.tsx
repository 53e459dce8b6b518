import type { JSX } from "preact";
import { Link } from "wouter-preact";
import { api, NAMESPACE } from "../api/client";
import { useLive, useSession } from "../api/queries";
import type { Instance, InstanceEvent } from "../api/types";
import { byName, counted, moment, NONE, span } from "../format";
import { serviceLink, useParam } from "../location";
import { Page } from "../shell/Page";
import { Dialog } from "../ui/Dialog";
import { matches, Search, Segments, Select } from "../ui/inputs";
import { Ago, Badge, Card, Empty, Facts, Loaded, type Tone } from "../ui/parts";
import { type Column, Table } from "../ui/Table";

const TONES: Record<Instance["status"] | InstanceEvent["event"], Tone> = {
  active: "good",
  joined: "good",
  gap: "warn",
  unhealthy: "bad",
  expired: "bad",
  left: "muted",
  replaced: "muted",
};

const VIEWS = [
  ["active", "Active"],
  ["all", "All of two days"],
  ["history", "History"],
] as const;

const title = (instance: Instance): string => instance.name ?? instance.id.slice(0, 8);
const labels = (instance: Instance): string[] =>
  Object.entries(instance.labels).map(([key, value]) => `${key}=${value}`);

function isWanted(search: string, instance: Instance): boolean {
  const { id, service, name, address, host, version, status, capabilities } = instance;
  const named = version ? [`version=${version}`] : [];
  const words = search.replace(/\s*=\s*/g, "=").replaceAll(",", " ");
  return matches(words, id, service, name, address, host, status, ...named, ...labels(instance), ...capabilities);
}

function Tags({ instance }: { instance: Instance }): JSX.Element {
  return (
    <div class="wrap">
      {labels(instance).map((label) => (
        <Badge key={label}>{label}</Badge>
      ))}
      {instance.capabilities.map((capability) => (
        <Badge key={capability} tone="info">
          {capability}
        </Badge>
      ))}
    </div>
  );
}

export function InstancesPage(): JSX.Element {
  return (
    <Page title="Instances">
      <Instances />
    </Page>
  );
}

/** The instances of one service, or of the namespace. */
export function Instances({ service }: { service?: string }): JSX.Element {
  const [view, setView] = useParam("view", "active");
  const [search, setSearch] = useParam("search");
  const [chosen, setChosen] = useParam("service");
  const [opened, open] = useParam("instance");
  const path = { namespace: useSession().namespace };
  const listed = { path, query: { service, all: view !== "active" } };
  const instances = useLive(["instances", listed], () => api.GET(`${NAMESPACE}/instances`, { params: listed }));
  const past = { path, query: { service: service ?? (chosen || undefined), last: 500 } };
  const readEvents = () => api.GET(`${NAMESPACE}/instances/history`, { params: past });
  const events = useLive(["events", past], readEvents, undefined, view === "history");
  const isShown = (instance: Instance): boolean =>
    (!chosen || instance.service === chosen) && isWanted(search, instance);
  const services = [...new Set(instances.data?.map((instance) => instance.service))].sort(byName);
  const shown = instances.data?.filter(isShown).sort((a, b) => byName(a.service, b.service));
  const detail = instances.data?.find(({ id }) => id === opened);

  const identity = <T,>(of: (row: T) => Instance): Column<T>[] => [
    ...(service
      ? []
      : [
          {
            title: "Service",
            order: (row: T) => of(row).service,
            cell: (row: T) => <Link href={serviceLink(of(row).service)}>{of(row).service}</Link>,
          },
        ]),
    {
      title: "Instance",
      order: (row) => title(of(row)),
      cell: (row) => (
        <button type="button" class="link" onClick={() => open(of(row).id)}>
          {title(of(row))}
        </button>
      ),
    },
    { title: "Address", order: (row) => of(row).address ?? "", cell: (row) => <code>{of(row).address ?? NONE}</code> },
    {
      title: "Host",
      order: (row) => of(row).host ?? "",
      cell: (row) => <span class="cut id">{of(row).host || NONE}</span>,
    },
    { title: "Version", order: (row) => of(row).version ?? "", cell: (row) => of(row).version ?? NONE },
  ];
  const columns: Column<Instance>[] = [
    {
      title: "Status",
      order: (row) => row.status,
      cell: (row) => <Badge tone={TONES[row.status]}>{row.status}</Badge>,
    },
    ...identity((row: Instance) => row),
    { title: "Labels", kind: "text", cell: (row) => <Tags instance={row} /> },
    { title: "Revision", kind: "number", order: (row) => row.revision ?? 0, cell: (row) => row.revision || NONE },
    { title: "Since", kind: "number", order: (row) => row.since, cell: (row) => <Ago time={row.since} /> },
  ];
  const eventColumns: Column<InstanceEvent>[] = [
    { title: "When", cell: (row) => <time>{moment(row.at)}</time> },
    {
      title: "Event",
      order: (row) => row.event,
      cell: ({ event, gap_ms }) => <Badge tone={TONES[event]}>{gap_ms ? `silent for ${span(gap_ms)}` : event}</Badge>,
    },
    ...identity((row: InstanceEvent) => row.instance),
  ];
  const tools = (
    <>
      <Segments label="View" value={view} options={VIEWS} onChange={setView} />
      {!service && (
        <Select
          label="Service"
          value={chosen}
          options={[["", "Every service"], ...services.map((name) => [name, name] as const)]}
          onChange={setChosen}
        />
      )}
      <Search label="Filter, as in region=eu" value={search} onChange={setSearch} />
    </>
  );
  const none = (
    <Empty icon="instances" title={search || chosen ? "No instance matches" : "No instances"}>
      <p>
        {search || chosen
          ? "Clear the filter. It looks at names, addresses, hosts, versions, labels and capabilities."
          : "A sidecar or a layer registers its instance as it starts. Check that it has this store and namespace."}
      </p>
    </Empty>
  );
  const isHistory = view === "history";
  return (
    <Card
      title={isHistory ? "History" : "Instances"}
      hint={!isHistory && shown && counted(shown.length, "instance")}
      tools={tools}
    >
      {isHistory ? (
        <Loaded query={events}>
          {(events) => {
            const rows = events.filter(({ instance }) => isShown(instance));
            const key = (row: InstanceEvent): string => row.instance.id + row.event + row.at;
            return rows.length ? <Table id="events" columns={eventColumns} rows={rows} rowKey={key} /> : none;
          }}
        </Loaded>
      ) : (
        <Loaded query={instances}>
          {() =>
            shown?.length ? <Table id="instances" columns={columns} rows={shown} rowKey={(row) => row.id} /> : none
          }
        </Loaded>
      )}
      {detail && <Detail instance={detail} onClose={() => open("")} />}
    </Card>
  );
}

function Detail({ instance, onClose }: { instance: Instance; onClose: () => void }): JSX.Element {
  const { id, service, status, since, started, last_heartbeat: heard } = instance;
  return (
    <Dialog title={`${title(instance)} of ${service}`} onClose={onClose}>
      <Facts
        facts={[
          ["Id", id],
          ["Status", `${status} since ${moment(since)}`],
          ["Address", instance.address ?? "None: it is counted, and never called"],
          ["Host", instance.host || NONE],
          ["Process", instance.pid || NONE],
          ["Version", instance.version ?? NONE],
          ["Weight", instance.weight],
          ["Started", started ? moment(started) : NONE],
          ["Last heartbeat", instance.runs_node && heard ? moment(heard) : "None: it runs no node"],
          ["Rules", instance.revision ? `revision ${instance.revision}` : NONE],
          ["Labels", <Tags key="tags" instance={instance} />],
        ]}
      />
    </Dialog>
  );
}
