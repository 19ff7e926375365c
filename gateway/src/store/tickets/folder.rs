//! Keeping tickets as empty files, so that the processes of one machine share them without Redis.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use toolgate_core::crypto::hex;
use toolgate_core::ledger::{Holder, Tenant};

use super::records::{Records, TicketState};
use crate::store::key::Key;
use crate::store::redis::Unavailable;

/// No ticket lives this long, so an older file is one that an ended process left behind.
const ABANDONED_AFTER: Duration = Duration::from_secs(900);
const SPENT: &str = "spent";

#[derive(Clone)]
pub struct FolderRecords {
    folder: Arc<Path>,
    opened: SystemTime,
}

impl FolderRecords {
    /// Uses this user's own folder in `parent`.
    pub fn open(parent: &Path) -> io::Result<Self> {
        let folder = parent.join(format!("toolgate-tickets-{}", rustix::process::geteuid().as_raw()));
        let records = Self { folder: folder.into(), opened: SystemTime::now() };
        records.secure_folder()?;
        for entry in fs::read_dir(&records.folder)?.flatten() {
            let written = entry.metadata().and_then(|metadata| metadata.modified());
            if written.is_ok_and(|written| written + ABANDONED_AFTER < records.opened) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(records)
    }

    /// Whoever can write in the folder can unspend a ticket. It is checked at each use, as temporary folders get cleaned.
    fn secure_folder(&self) -> io::Result<()> {
        if let Err(error) = DirBuilder::new().mode(0o700).create(&self.folder)
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(error);
        }
        let metadata = fs::symlink_metadata(&self.folder)?;
        if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("{} is not a folder of this user alone", self.folder.display())));
        }
        Ok(())
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(hex(key))
    }

    fn insert_now(&self, key: &Key, forgotten: &[Key]) -> io::Result<()> {
        for path in forgotten.iter().map(|key| self.path(key)) {
            let _ = fs::remove_file(&path);
            let _ = fs::remove_file(path.with_extension(SPENT));
        }
        // The file system's own clock is coarser than the one that `opened` is from.
        File::create_new(self.path(key))?.set_modified(SystemTime::now())
    }

    fn spend_now(&self, key: &Key) -> io::Result<TicketState> {
        let unspent = self.path(key);
        let spent = unspent.with_extension(SPENT);
        match fs::rename(unspent, &spent) {
            // A crash of the machine may have undone a renaming, so a ticket from before this process is not trusted.
            Ok(()) if fs::metadata(&spent)?.modified()? < self.opened => Ok(TicketState::Unknown),
            Ok(()) => Ok(TicketState::Unspent),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            Err(_) if spent.exists() => Ok(TicketState::Spent),
            Err(_) => Ok(TicketState::Unknown),
        }
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Unavailable> {
        let records = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            records.secure_folder()?;
            work(&records)
        });
        task.await.map_err(|_| Unavailable)?.map_err(|error| {
            tracing::warn!(%error, "cannot keep a confirmation in {}", self.folder.display());
            Unavailable
        })
    }
}

#[async_trait]
impl Records for FolderRecords {
    async fn insert(&self, _: Holder, key: Key, _: Duration, forgotten: Vec<Key>) -> Result<(), Unavailable> {
        self.off_thread(move |records| records.insert_now(&key, &forgotten)).await
    }

    async fn spend(&self, _: Tenant, key: Key) -> Result<TicketState, Unavailable> {
        self.off_thread(move |records| records.spend_now(&key)).await
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[tokio::test]
    async fn a_folder_that_others_can_write_in_is_not_used() {
        let parent = tempfile::tempdir().unwrap();
        let records = FolderRecords::open(parent.path()).unwrap();
        let tenant = Tenant::named("a");
        records.insert(Holder::new(tenant, None), [1; 16], Duration::ZERO, Vec::new()).await.unwrap();
        fs::set_permissions(&records.folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(records.spend(tenant, [1; 16]).await, Err(Unavailable));
        assert!(FolderRecords::open(parent.path()).is_err());
    }
}
