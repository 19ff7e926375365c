//! Noticing that a secret which a server uses has been deleted.

use std::path::Path;

use parking_lot::Mutex;
use toolgate_core::files::Stamp;
use toolgate_core::settings::SecretValue;

/// The files of one server's secrets and certificates, each as it was when it last held something.
#[derive(Default)]
pub struct SecretFiles(Mutex<Vec<Stamp>>);

impl SecretFiles {
    /// Call this before the file is read.
    pub fn add(&self, path: &Path) {
        let stamp = Stamp::of(path);
        // A pipe is used up by reading it, and may then be removed.
        if path.is_file() {
            self.0.lock().push(stamp);
        }
    }

    pub fn stamps(&self) -> Vec<Stamp> {
        self.0.lock().clone()
    }

    /// Reads the files that have changed. One that only has a new value no longer counts as changed afterwards.
    pub fn is_any_deleted(&self) -> bool {
        for stamp in self.0.lock().iter_mut().filter(|stamp| stamp.has_changed()) {
            let renewed = Stamp::of(stamp.path());
            if SecretValue::is_deleted(stamp.path()) {
                return true;
            }
            *stamp = renewed;
        }
        false
    }
}
