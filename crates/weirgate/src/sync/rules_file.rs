//! A rules file that is read again when it changes.

#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use weirgate_core::{
    document,
    rules::{Rule, RuleSet},
};

use crate::{Error, state::State};

const POLL: Duration = Duration::from_millis(250);

pub(crate) struct RulesFile {
    path: PathBuf,
    read_at: Stamp,
}

/// When the file was last written, and its length. `cp -p`, rsync and Nix can keep both, but not the time of the
/// inode's last change.
type Stamp = Option<(SystemTime, u64, (i64, i64))>;

impl RulesFile {
    pub(crate) fn open(path: PathBuf) -> Result<(Self, RuleSet), Error> {
        let file = Self { read_at: stamp(&path), path };
        let rules = document::read_file(&file.path.to_string_lossy(), &file.contents()?)?;
        Ok((file, rules))
    }

    /// A change counts once the file has been still for one poll, so that half a save never applies.
    pub(super) async fn follow(mut self, state: &State) {
        let mut seen = self.read_at;
        loop {
            tokio::time::sleep(POLL).await;
            let earlier = std::mem::replace(&mut seen, stamp(&self.path));
            if seen == self.read_at || seen != earlier {
                continue;
            }
            self.read_at = seen;
            let rules = self.read_again();
            state.vitals.lock().file_is_broken = rules.is_err();
            match rules {
                Ok(rules) => {
                    tracing::info!(entries = rules.len(), "{} read", self.path.display());
                    state.change_rules(|sources| sources.file = rules);
                }
                Err(error) => tracing::error!("{error}; the file's last good rules hold"),
            }
        }
    }

    /// A file may start out empty, but one that becomes so is most likely still being written.
    fn read_again(&self) -> Result<RuleSet, Error> {
        let (name, contents) = (self.path.to_string_lossy(), self.contents()?);
        document::refuse_blank::<Rule>(&name, &contents)?;
        Ok(document::read_file(&name, &contents)?)
    }

    fn contents(&self) -> Result<Vec<u8>, Error> {
        let contents = File::open(&self.path).and_then(document::file_contents);
        contents.map_err(|cause| Error::RulesFile { path: self.path.clone(), cause })
    }
}

fn stamp(path: &Path) -> Stamp {
    let file = fs::metadata(path).ok()?;
    #[cfg(unix)]
    let changed = (file.ctime(), file.ctime_nsec());
    #[cfg(not(unix))]
    let changed = (0, 0);
    Some((file.modified().ok()?, file.len(), changed))
}
