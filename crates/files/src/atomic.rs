//! Writes a temporary file beside the destination, and renames it once it is complete.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Linux follows no more symbolic links than this.
const MAX_LINKS: usize = 40;

/// A file that is being written. Dropping it without [`AtomicFile::commit`] leaves the destination
/// as it was.
pub struct AtomicFile(State);

enum State {
    /// A device, a pipe or an open descriptor, which cannot be replaced and is written directly.
    Stream(File),
    /// `existing` is the destination, if there is a file there, opened for writing.
    Staged { temporary: NamedTempFile, destination: PathBuf, existing: Option<File> },
}

/// Writes a whole file, and creates its folder if need be.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = AtomicFile::create(path)?;
    file.write_all(bytes)?;
    file.commit()
}

/// The absolute path of the regular file that a write to `path` creates or replaces, with symbolic
/// links followed. None for a stream.
pub(crate) fn destination(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(ErrorKind::IsADirectory.into());
        }
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::NotFound)?;
        let folder = folder.canonicalize()?;
        // `/dev/stdout` leads here. Its file is open elsewhere, so a rename would cut that off.
        if folder.starts_with("/proc") {
            return Ok(None);
        }
        let resolved = folder.join(name);
        match resolved.read_link() {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok((resolved.is_file() || !resolved.exists()).then_some(resolved)),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

impl AtomicFile {
    /// A file that is replaced keeps its permissions, and must be writable.
    pub fn create(path: &Path) -> io::Result<AtomicFile> {
        let open = || OpenOptions::new().append(true).open(path);
        let Some(destination) = destination(path)? else {
            return Ok(AtomicFile(State::Stream(open()?)));
        };
        let existing = match open() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            file => Some(file?),
        };
        let mut builder = tempfile::Builder::new();
        builder.prefix(".clscope-");
        if existing.is_none() {
            builder.permissions(Permissions::from_mode(0o666));
        }
        let temporary = match builder.tempfile_in(destination.with_file_name("")) {
            Err(error) if existing.is_some() && forbids_renaming(&error) => builder.tempfile(),
            temporary => temporary,
        };
        // The error would name the temporary file, which means nothing to the user.
        let temporary = temporary.map_err(|error| error.kind())?;
        Ok(AtomicFile(State::Staged { temporary, destination, existing }))
    }

    pub fn commit(self) -> io::Result<()> {
        let State::Staged { temporary, destination, existing } = self.0 else { return Ok(()) };
        let Some(mut existing) = existing else {
            return Ok(temporary.persist(destination).map(drop)?);
        };
        let (old, new) = (existing.metadata()?, temporary.as_file());
        // Only root can give a file away, and some file systems have no permissions.
        let _ = fchown(new, Some(old.uid()), None);
        let _ = fchown(new, None, Some(old.gid()));
        let _ = new.set_permissions(old.permissions());
        // A network file system may report a full disk only now.
        new.sync_data()?;
        match temporary.persist(destination) {
            Err(mut failed) if forbids_renaming(&failed.error) => {
                failed.file.rewind()?;
                existing.set_len(0)?;
                io::copy(&mut failed.file, &mut existing).map(drop)
            }
            renamed => Ok(renamed.map(drop)?),
        }
    }
}

/// Whether a file can only be rewritten in place: its folder is read-only, or the file is itself a
/// mount point, as in a container.
fn forbids_renaming(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), CrossesDevices | PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            State::Stream(file) => file.write(bytes),
            State::Staged { temporary, .. } => temporary.as_file_mut().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abandoned_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kept");
        write_atomically(&path, b"old").unwrap();
        AtomicFile::create(&path).unwrap().write_all(b"new").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_link_and_the_permissions_of_its_target_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let [link, target] = ["link", "target"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink("target", &link).unwrap();
        write_atomically(&link, b"first").unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
        write_atomically(&link, b"second").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&target).unwrap(), b"second");
        assert_eq!(target.metadata().unwrap().mode() & 0o777, 0o640);
    }
}
