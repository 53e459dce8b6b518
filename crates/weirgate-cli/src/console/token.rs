//! `weirgate console token`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::ensure;
use clap::builder::BoolishValueParser;
use serde_json::json;
use weirgate_console::{Grant, PublicUrl, Role, Tokens};

use crate::{
    place::Place,
    table::{Table, print_json, timestamp},
};

/// List, make or revoke the tokens that log people and programs in to every console of the store
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  weirgate console token create ada --role admin\n  weirgate console token revoke ada"
)]
pub(super) struct Args {
    /// Print JSON
    #[arg(long, global = true, env = "WEIRGATE_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    /// Who makes the change, for the record [default: your user name]
    #[arg(long, global = true, value_name = "NAME", env = "WEIRGATE_AUTHOR")]
    author: Option<String>,
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Show the tokens, without their secrets (the default)
    #[command(after_help = "Example:\n  weirgate console token list --json")]
    List,
    /// Make a token and print it, or with --url its login link. It cannot be shown again
    #[command(after_help = "Example:\n  weirgate console token create ada --role admin --url http://localhost:7070")]
    Create {
        /// Changes made with it are recorded under this name
        name: String,
        /// viewer or admin
        #[arg(long, env = "WEIRGATE_ROLE", default_value = "viewer")]
        role: Role,
    },
    /// Revoke a token. A console whose own token, called admin, is revoked makes another at its next start
    #[command(after_help = "Example:\n  weirgate console token revoke ada")]
    Revoke {
        /// The token's name
        name: String,
    },
}

pub(super) async fn run(args: Args, url: Option<PublicUrl>, place: &Place) -> anyhow::Result<ExitCode> {
    let tokens = Tokens::of(&place.open_store()?);
    let author = crate::arguments::author(args.author.as_deref());
    match args.verb.unwrap_or(Verb::List) {
        Verb::List => list(&tokens.list().await?, args.json)?,
        Verb::Create { name, role } => {
            let (grant, token) = tokens.create(&name, role, &author).await?;
            let link = url.map(|url| url.login_link(&token));
            match args.json {
                true => print_json(&json!({"name": grant.name, "role": role, "token": token, "link": link}))?,
                false => writeln!(io::stdout(), "{}", link.unwrap_or(token))?,
            }
        }
        Verb::Revoke { name } => {
            let revoked = tokens.revoke(&name, &author).await?;
            ensure!(!revoked.is_empty(), "no valid token is called {name:?}; `weirgate console token` lists them");
            list(&revoked, args.json)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(grants: &[Grant], json: bool) -> io::Result<()> {
    if json {
        return print_json(&grants);
    }
    let mut table = Table::new(["name", "role", "created", "by", "revoked by"]);
    for Grant { name, role, created, author, revoked_by, .. } in grants {
        let revoked_by = revoked_by.clone().unwrap_or_default();
        table.row([name.clone(), role.to_string(), timestamp(*created), author.clone(), revoked_by]);
    }
    table.print_or("There are no tokens yet. Make one with `weirgate console token create NAME`.")
}
