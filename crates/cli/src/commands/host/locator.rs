//! Tells the library which files its programs' text is in. The search runs here, since the tool
//! that watches the program would slow it down and count it in.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use clscope_report::{HostSettings, Place, PlaceQuestion};
use clscope_sources::{Sources, is_stand_in};

use crate::target::Target;

struct Locator {
    sources: Sources,
    working_folder: PathBuf,
    cache: PathBuf,
}

/// It answers for as long as this process lives.
pub fn start(settings: &HostSettings, target: &Target) -> io::Result<()> {
    let listener = UnixListener::bind(&settings.locator)?;
    let (working_folder, cache) = (env::current_dir()?, settings.folder.clone());
    let (words, mut known_file) = (target.words(), None);
    if let Target::LaunchFile { kernel_file, .. } = target {
        known_file = Some(kernel_file.clone());
    }
    thread::Builder::new().spawn(move || {
        let mut sources = Sources::new(working_folder.clone(), words);
        known_file.iter().for_each(|file| sources.add_file(file));
        let mut locator = Locator { sources, working_folder, cache };
        // A process that gets no answer keeps the names that it has.
        listener.incoming().flatten().for_each(|stream| drop(locator.answer(stream)));
    })?;
    Ok(())
}

impl Locator {
    fn answer(&mut self, mut stream: UnixStream) -> io::Result<()> {
        let mut line = String::new();
        BufReader::new(&stream).read_line(&mut line)?;
        let PlaceQuestion { process, sources, mut places } = serde_json::from_str(&line)?;
        sources.iter().for_each(|(name, text)| self.sources.add_program(name.clone(), text));
        let mut copies = vec![None; sources.len()];
        for place in &mut places {
            let found = self.sources.locate(&process, &place.file, place.line, place.column);
            let source = sources.iter().position(|(name, _)| place.file.ends_with(name));
            let path = match source.filter(|_| is_stand_in(&found.file)) {
                Some(index) => {
                    copies[index].get_or_insert_with(|| self.save(&sources[index])).clone()
                }
                None => self.working_folder.join(&found.file),
            };
            *place = Place { file: path.to_string_lossy().into_owned(), ..found };
        }
        stream.write_all(&serde_json::to_vec(&places)?)
    }

    /// Gives a text a file. If the cache can't be written, the library is about to say so.
    fn save(&self, (name, text): &(String, String)) -> PathBuf {
        let path = self.cache.join(Path::new(name).file_name().unwrap_or_default());
        if !fs::read(&path).is_ok_and(|saved| saved == text.as_bytes()) {
            let _ = fs::create_dir_all(&self.cache).and_then(|()| fs::write(&path, text));
        }
        path
    }
}
