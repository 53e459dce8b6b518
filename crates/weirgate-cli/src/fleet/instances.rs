use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use serde_json::{Value, json};
use weirgate_core::{
    Name, ServiceId,
    discovery::{Filter, Instance},
    quantity,
};
use weirgate_store::registry::{Event, Listing, Record, Registry, Status};

use crate::{
    arguments::label,
    place::Place,
    table::{Table, print_json, timestamp},
};

/// List the running instances, show their history, or register one that runs no node
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    traits: Traits,
    /// Also the instances of the last two days that are not active
    #[arg(long, env = "WEIRGATE_ALL", value_parser = BoolishValueParser::new())]
    all: bool,
    /// One of the matches, at random
    #[arg(long, env = "WEIRGATE_ONE", value_parser = BoolishValueParser::new())]
    one: bool,
    /// Print JSON
    #[arg(long, global = true, env = "WEIRGATE_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what has happened to the matching instances in the last two days
    History,
    /// Register an instance of --service that runs no node, such as a database. It stays until it is removed
    Add {
        /// HOST:PORT
        address: String,
        /// Its share of calls, against the others'
        #[arg(long, default_value_t = 1, env = "WEIRGATE_WEIGHT", value_parser = quantity::count)]
        weight: u32,
    },
    /// Remove an instance that was added by hand
    Remove {
        /// Its id, name or address
        instance: String,
    },
}

/// What to look for or, with `add`, what the instance has.
#[derive(clap::Args)]
#[command(next_help_heading = "Which instances")]
struct Traits {
    /// Of this service
    #[arg(long, global = true, value_name = "NAME", env = "WEIRGATE_SERVICE")]
    service: Option<String>,
    /// With this instance name, or one that matches a glob such as web-*
    #[arg(long, global = true, env = "WEIRGATE_NAME")]
    name: Option<String>,
    /// With this capability; repeatable
    #[arg(long, global = true, value_name = "NAME", env = "WEIRGATE_CAPABILITY", value_delimiter = ',')]
    capability: Vec<Name>,
    /// With this region label
    #[arg(long, global = true, env = "WEIRGATE_REGION")]
    region: Option<String>,
    /// On this host, by its name or its address
    #[arg(long, global = true, env = "WEIRGATE_HOST")]
    host: Option<String>,
    /// On this port
    #[arg(long, global = true, env = "WEIRGATE_PORT")]
    port: Option<u16>,
    /// Of this version of the app
    #[arg(long, global = true, alias = "version", value_name = "VERSION", env = "WEIRGATE_APP_VERSION")]
    app_version: Option<String>,
    /// With this label; repeatable
    #[arg(long, global = true, value_name = "KEY=VALUE", env = "WEIRGATE_LABEL", value_delimiter = ',', value_parser = label)]
    label: Vec<(String, String)>,
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<ExitCode> {
    let service = args.traits.service.as_deref().map(|name| place.service(name)).transpose()?;
    let registry = place.open_store()?.registry(service.as_ref().map_or(&place.namespace, |id| &id.namespace));
    let filter = args.traits.filter(service.as_ref());
    match args.command {
        None => {
            let mut listings = if args.all { registry.all_listings().await? } else { registry.listings().await? };
            listings.retain(|Listing { record, .. }| {
                (args.all || record.status == Status::Active) && filter.matches(&record.instance)
            });
            listings.sort_by_cached_key(|Listing { record, .. }| (record.instance.service.clone(), record.started));
            print_listings(&if args.one { Vec::from_iter(fastrand::choice(listings)) } else { listings }, args.json)?;
        }
        Some(Command::History) => {
            let mut events = registry.history().await?;
            events.retain(|event| filter.matches(&event.record.instance));
            print_events(&events, args.json)?;
        }
        Some(Command::Add { address, weight }) => {
            let instance =
                args.traits.instance(service.context("name the service with --service")?, address, weight)?;
            registry.add(instance.clone()).await?;
            if args.json { print_json(&instance)? } else { writeln!(io::stdout(), "Added {}.", instance.id)? }
        }
        Some(Command::Remove { instance }) => remove(&registry, &filter, instance.trim(), args.json).await?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Traits {
    fn labels(&self) -> impl Iterator<Item = (String, String)> {
        self.label.iter().cloned().chain(self.region.clone().map(|region| ("region".to_owned(), region)))
    }

    fn filter(&self, service: Option<&ServiceId>) -> Filter {
        let mut filter = self.labels().fold(Filter::default(), |filter, (key, value)| filter.label(&key, &value));
        filter = service.iter().fold(filter, |filter, id| filter.service(id.service.as_str()));
        filter = self.capability.iter().map(Name::as_str).fold(filter, Filter::capability);
        filter = self.name.as_deref().into_iter().fold(filter, Filter::name);
        filter = self.host.as_deref().into_iter().fold(filter, Filter::host);
        filter = self.app_version.as_deref().into_iter().fold(filter, Filter::version);
        self.port.into_iter().fold(filter, Filter::port)
    }

    fn instance(self, service: ServiceId, address: String, weight: u32) -> anyhow::Result<Instance> {
        ensure!(self.port.is_none(), "--port only filters; give the port in the address, as HOST:PORT");
        let instance = Instance {
            labels: self.labels().collect(),
            name: self.name,
            address: Some(address),
            host: self.host,
            version: self.app_version,
            capabilities: self.capability.into_iter().collect(),
            weight,
            ..Instance::new(uuid::Uuid::new_v4().to_string(), service)
        };
        Ok(instance.checked()?)
    }
}

async fn remove(registry: &Registry, filter: &Filter, wanted: &str, json: bool) -> anyhow::Result<()> {
    let mut records: Vec<Record> = registry.listings().await?.into_iter().map(|listing| listing.record).collect();
    records.retain(|Record { instance, status, .. }| {
        let mut names = [&instance.name, &instance.address].into_iter().flatten().chain([&instance.id]);
        *status == Status::Active && filter.matches(instance) && names.any(|name| name.eq_ignore_ascii_case(wanted))
    });
    ensure!(records.len() < 2, "{} instances answer to {wanted:?}; give an id, or add --service", records.len());
    let record = records.pop().with_context(|| format!("no active instance has the id, name or address {wanted:?}"))?;
    ensure!(record.ttl.is_none(), "{wanted:?} runs a node, which would register again; stop it instead");
    registry.remove(&record.instance).await?;
    if json {
        print_json(&record.instance)?
    } else {
        writeln!(io::stdout(), "Removed {}.", record.instance.id)?
    }
    Ok(())
}

fn print_listings(listings: &[Listing], json: bool) -> io::Result<()> {
    if json {
        let row = |Listing { record, last_heartbeat, heartbeats, revision, .. }: &Listing| {
            let times = json!({"started": timestamp(record.started), "since": timestamp(record.since), "status": record.status});
            let beats = json!({"last_heartbeat": last_heartbeat.map(timestamp), "heartbeats": heartbeats, "revision": revision});
            joined([json!(record.instance), times, beats])
        };
        return print_json(&listings.iter().map(row).collect::<Vec<_>>());
    }
    let mut table = Table::new([
        "service", "instance", "address", "status", "since", "host", "version", ">weight", ">rules", "labels",
    ]);
    for Listing { record: Record { instance, status, since, .. }, revision, .. } in listings {
        let labels = instance.labels.iter().map(|(key, value)| format!("{key}={value}"));
        let labels: Vec<String> =
            labels.chain(instance.capabilities.iter().map(|name| format!("capability={name}"))).collect();
        let state = [status.name().to_owned(), timestamp(*since), dash(&instance.host), dash(&instance.version)];
        table.row(identity(instance).into_iter().chain(state).chain([
            instance.weight.to_string(),
            dash(revision),
            labels.join(" "),
        ]));
    }
    table.print_or("No instance matches. `--all` also lists those that are not active.")
}

fn print_events(events: &[Event], json: bool) -> io::Result<()> {
    if json {
        let row = |Event { at, event, gap, record }: &Event| {
            joined([json!(record.instance), json!({"time": timestamp(*at), "event": event, "gap_ms": gap})])
        };
        return print_json(&events.iter().map(row).collect::<Vec<_>>());
    }
    let mut table = Table::new(["time", "service", "instance", "address", "event"]);
    for Event { at, event, gap, record } in events {
        let what = gap.map_or(event.name().to_owned(), |gap| format!("no heartbeat for {:.1}s", gap as f64 / 1000.0));
        table.row([timestamp(*at)].into_iter().chain(identity(&record.instance)).chain([what]));
    }
    table.print_or("Nothing has happened to a matching instance in the last two days.")
}

fn identity(instance: &Instance) -> [String; 3] {
    [
        instance.service.service.to_string(),
        instance.name.as_ref().unwrap_or(&instance.id).clone(),
        dash(&instance.address),
    ]
}

fn dash(value: &Option<impl ToString>) -> String {
    value.as_ref().map_or_else(|| "-".to_owned(), ToString::to_string)
}

fn joined(objects: impl IntoIterator<Item = Value>) -> Value {
    objects
        .into_iter()
        .flat_map(|object| if let Value::Object(fields) = object { fields } else { Default::default() })
        .collect()
}
