//! `-f`: files, folders and standard input, as kubectl takes them.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use drover_tools::document::{MAX_BYTES, Manifests, Source};

use super::output;

pub const NO_RESOURCES: &str = "the files hold no WorkloadCluster, NodeGroup or IdentityMapping";

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// A command that can do without files says `#[command(mut_arg("filename", |it| it.required(false)))]`.
#[derive(Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input. It can be repeated.
    #[arg(short, long, required = true, num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
    /// Read the folders within a folder too.
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl Files {
    pub fn is_empty(&self) -> bool {
        self.filename.is_empty()
    }

    /// Each file once, in the order given, and a folder's by name.
    pub fn read(&self) -> Result<Vec<Source>> {
        self.read_with(&[])
    }

    /// Drover's resources, all of them valid. Whatever there is to say of the files goes to standard error.
    pub fn manifests(&self, namespace: &str) -> Result<Manifests> {
        let manifests = Manifests::read(&self.read()?, namespace);
        output::report(&manifests.diagnostics);
        ensure!(manifests.errors() == 0, "the manifests have {}", output::counted(manifests.errors(), "error"));
        ensure!(manifests.resources() > 0, NO_RESOURCES);
        Ok(manifests)
    }

    /// With paths that were given without `-f`.
    pub fn read_with(&self, others: &[PathBuf]) -> Result<Vec<Source>> {
        let mut files = Vec::new();
        for path in others.iter().chain(&self.filename) {
            if !is_stdin(path) && path.is_dir() {
                let found = self.files_in(path).with_context(|| format!("cannot list {}", path.display()))?;
                ensure!(
                    !found.is_empty(),
                    "{} holds no .yaml, .yml or .json file{}",
                    path.display(),
                    if self.recursive { "" } else { "; -R reads the folders within it" }
                );
                files.extend(found);
            } else {
                files.push(path.clone());
            }
        }
        let mut seen = HashSet::new();
        files.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
        files.iter().map(|path| read(path)).collect()
    }

    fn files_in(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        let mut files = Vec::new();
        for entry in entries {
            let path = entry.path();
            let extension = path.extension().unwrap_or_default();
            // A link to a folder is not followed: it could lead back here.
            if self.recursive && entry.file_type()?.is_dir() {
                files.extend(self.files_in(&path)?);
            } else if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) && !path.is_dir() {
                files.push(path);
            }
        }
        Ok(files)
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn read(path: &Path) -> Result<Source> {
    let (name, bytes) = if is_stdin(path) {
        if io::stdin().is_terminal() {
            eprintln!("Reading standard input; end it with Ctrl-D.");
        }
        ("<stdin>".into(), up_to_the_limit(io::stdin()))
    } else {
        (path.display().to_string(), File::open(path).and_then(up_to_the_limit))
    };
    let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
    Ok(Source::decode(name, &bytes)?)
}

/// One byte more shows that a file is too large, however large it is.
fn up_to_the_limit(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
