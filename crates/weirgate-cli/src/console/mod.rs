//! `weirgate console`.

mod token;

use std::{
    io::{self, Write},
    net::SocketAddr,
    process::ExitCode,
};

use anyhow::{Context, anyhow};
use tracing::level_filters::LevelFilter;
use weirgate_console::{Config, Console, Destination, PublicUrl};
use weirgate_sidecar::{LogFormat, Logs};

use crate::{place::Place, sidecar::values};

const EXAMPLES: &str = "Examples:
  weirgate console
  weirgate console --store redis://redis --listen 0.0.0.0:7070 --url https://weirgate.example.com
  weirgate console --slack https://hooks.slack.com/services/T0/B0/X0 --smtp mail.example.com --mail-to ops@example.com
  weirgate console token create on-call --role admin";

/// Serve the web pages and the HTTP API, and send alerts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Where to listen. A bare port is on loopback
    #[arg(long, value_name = "ADDR", env = "WEIRGATE_CONSOLE_LISTEN", default_value = "127.0.0.1:7070")]
    #[arg(value_parser = values::private_address)]
    listen: SocketAddr,
    /// Where people reach the console, if not where it listens. Links lead there
    #[arg(long, global = true, value_name = "URL", env = "WEIRGATE_URL")]
    url: Option<PublicUrl>,
    /// A host name to answer to, besides addresses, localhost and that of --url; repeatable
    #[arg(long, value_name = "NAME", env = "WEIRGATE_ALLOW_HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// An admin's token, in place of the one that the console makes and prints
    #[arg(long, value_name = "SECRET", env = "WEIRGATE_CONSOLE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// text or json
    #[arg(long, value_name = "FORMAT", env = "WEIRGATE_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// off, error, warn, info or debug
    #[arg(long, value_name = "LEVEL", env = "WEIRGATE_LOG_LEVEL", default_value = "info", value_parser = values::level)]
    log_level: LevelFilter,
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    alerts: Alerts,
}

// These are read after clap has, since its messages would repeat a secret.
#[derive(clap::Args)]
#[command(next_help_heading = "Where alerts go")]
struct Alerts {
    /// A URL to send each notice to, as JSON; repeatable, or with spaces between
    #[arg(long, value_name = "URL", env = "WEIRGATE_WEBHOOK", hide_env_values = true)]
    webhook: Vec<String>,
    /// A Slack incoming webhook; repeatable, or with spaces between
    #[arg(long, value_name = "URL", env = "WEIRGATE_SLACK", hide_env_values = true)]
    slack: Vec<String>,
    /// The mail server: smtp://[USER:PASSWORD@]HOST[:PORT], or smtps:// for TLS from the start
    #[arg(long, value_name = "URL", env = "WEIRGATE_SMTP", hide_env_values = true, requires = "mail_to")]
    smtp: Option<String>,
    /// An e-mail address; repeatable
    #[arg(long, value_name = "ADDRESS", env = "WEIRGATE_MAIL_TO", value_delimiter = ',', requires = "smtp")]
    mail_to: Vec<String>,
    /// The sender [default: the recipient]
    #[arg(long, value_name = "ADDRESS", env = "WEIRGATE_MAIL_FROM", requires = "smtp")]
    mail_from: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    Token(token::Args),
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<ExitCode> {
    if let Some(Command::Token(token)) = args.command {
        return token::run(token, args.url, place).await;
    }
    let _logs = Logs::start(args.log_format, args.log_level);
    let token = args.token.filter(|token| !token.trim().is_empty());
    let has_token = token.is_some();
    let config = Config {
        namespace: place.namespace.clone(),
        listen: args.listen,
        url: args.url,
        hosts: args.allow_host,
        token,
        destinations: args.alerts.destinations()?,
        ..Config::new(place.store_url()?, place.state_dir()?)
    };
    let stop = stop_signal()?;
    let console = Console::start(config).await?;
    let login =
        if has_token { format!("with its token at {}", console.url()) } else { format!("at {}", console.login_link()) };
    writeln!(io::stdout(), "The console is listening on {}\nLog in {login}", console.address())?;
    stop.await;
    console.shutdown().await;
    Ok(ExitCode::SUCCESS)
}

impl Alerts {
    fn destinations(&self) -> anyhow::Result<Vec<Destination>> {
        let urls = |given: &[String]| -> Vec<String> {
            let given = given.join(" ").replace(",http", " http");
            given.split_whitespace().map(|url| url.trim_end_matches(',').to_owned()).collect()
        };
        let webhooks = urls(&self.webhook).into_iter().map(|url| ("--webhook", Destination::webhook(&url)));
        let chats = urls(&self.slack).into_iter().map(|url| ("--slack", Destination::slack(&url)));
        let mailboxes =
            self.mail_to.iter().flat_map(|list| list.split(';')).filter(|to| !to.trim().is_empty()).map(|to| {
                let (server, from) =
                    (self.smtp.as_deref().unwrap_or_default(), self.mail_from.as_deref().unwrap_or(to));
                ("e-mail", Destination::mail(server, from, to))
            });
        let all = webhooks.chain(chats).chain(mailboxes);
        all.map(|(flag, destination)| destination.map_err(|cause| anyhow!(cause)).context(flag)).collect()
    }
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
