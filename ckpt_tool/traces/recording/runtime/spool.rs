//! Writes the calls to the folder that `CKPT_TRACE_SPOOL` names, as they happen. spool.py has the format.

use crate::Found;
use crate::tensors::Snapshot;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

/// A call in the user's source.
pub struct Site {
    pub file: &'static str,
    pub line: u32,
    pub receiver: &'static str,
    /// The `skipped` events of this crate.
    pub skipped: &'static str,
}

/// Clones of a module share their ids, so a weight is known by its id and its address.
pub type WeightKey = (u64, usize);

pub struct Weight {
    pub name: String,
    pub key: WeightKey,
    /// JSON
    pub summary: String,
}

struct Spool {
    events: File,
    data: File,
    size: u64,
    max_size: u64,
    offsets: HashMap<u64, u64>,
    summaries: HashMap<WeightKey, String>,
    reported: HashSet<&'static str>,
    depth: usize,
    thread: ThreadId,
    /// The root call that is under way.
    root: WeightKey,
    /// The first root call that reached any weights. Each later call of it starts another pass.
    model: Option<WeightKey>,
    passes_left: u64,
}

/// None if nothing is to be recorded, or nothing more.
static SPOOL: LazyLock<Mutex<Option<Spool>>> = LazyLock::new(|| Mutex::new(Spool::open()));

fn spool() -> MutexGuard<'static, Option<Spool>> {
    SPOOL.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// Whether a call on this thread would be recorded.
pub fn is_recording() -> bool {
    spool().as_ref().is_some_and(Spool::is_free)
}

/// Runs one step of the recording, and ends the recording if that step gives None.
fn record(step: impl FnOnce(&mut Spool) -> Option<()>) {
    let mut spool = spool();
    if spool.as_mut().and_then(step).is_none() {
        *spool = None;
    }
}

/// Summing a weight reads all of it, so it is done once, however many modules hold it.
pub fn summary_of(key: WeightKey, summarise: impl FnOnce() -> String) -> String {
    let known = spool().as_ref().and_then(|spool| spool.summaries.get(&key).cloned());
    let summary = known.unwrap_or_else(summarise);
    if let Some(spool) = spool().as_mut() {
        spool.summaries.insert(key, summary.clone());
    }
    summary
}

impl Spool {
    fn open() -> Option<Spool> {
        let variable = |name| std::env::var(name).ok();
        let in_build_script = variable("NUM_JOBS").is_some() && variable("OPT_LEVEL").is_some();
        if in_build_script {
            return None;
        }
        let folder = PathBuf::from(std::env::var_os("CKPT_TRACE_SPOOL")?);
        let _ = File::create_new(folder.join("under-way"));
        Some(Spool {
            // `cargo test` runs several programs. The first that calls a module has the trace.
            data: File::create_new(folder.join("data")).ok()?,
            events: File::options().append(true).create(true).open(folder.join("events")).ok()?,
            size: 0,
            max_size: variable("CKPT_TRACE_MAX_SIZE")?.parse().ok()?,
            offsets: HashMap::new(),
            summaries: HashMap::new(),
            reported: HashSet::new(),
            depth: 0,
            thread: thread::current().id(),
            root: (0, 0),
            model: None,
            passes_left: variable("CKPT_TRACE_CALLS")?.parse::<u64>().ok()?.checked_sub(1)?,
        })
    }

    fn is_free(&self) -> bool {
        self.depth == 0 || self.thread == thread::current().id()
    }

    fn write(&mut self, event: &str) -> Option<()> {
        self.size += event.len() as u64;
        self.events.write_all(format!("{event}\n").as_bytes()).ok()
    }

    fn end(&mut self, reason: &str) -> Option<()> {
        self.write(&format!(r#"{{"event":"{reason}"}}"#));
        None
    }

    /// Writes the bytes that are new, and gives a JSON list of where they all are.
    fn store(&mut self, found: &Found) -> Option<String> {
        let mut entries = Vec::new();
        for Snapshot { label, dtype, shape, data } in &found.0 {
            let offset = self.store_bytes(data.as_bytes())?;
            entries.push(format!("[{},{},{shape:?},{offset}]", quoted(label), quoted(dtype)));
        }
        Some(format!("[{}]", entries.join(",")))
    }

    fn store_bytes(&mut self, bytes: &[u8]) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        let digest = hasher.finish();
        let known = self.offsets.get(&digest).copied();
        if known.is_none() {
            self.size += bytes.len() as u64;
        }
        if self.size > self.max_size {
            self.end("full")?;
        }
        if known.is_some() {
            return known;
        }
        let offset = self.data.metadata().ok()?.len();
        if self.data.write_all(bytes).is_err() {
            self.end("unwritable")?;
        }
        self.offsets.insert(digest, offset);
        Some(offset)
    }

    fn enter(&mut self, site: &Site, details: &Details) -> Option<()> {
        if self.depth == 0 {
            self.thread = thread::current().id();
            self.root = match details.weights.first() {
                Some(weight) => (weight.key.0, 0), // a model may move between its calls
                None => (site.line.into(), details.address),
            };
            if self.model == Some(self.root) {
                self.passes_left = self.passes_left.checked_sub(1)?;
            }
        }
        if !details.weights.is_empty() {
            self.model.get_or_insert(self.root);
        }
        if !site.skipped.is_empty() && self.reported.insert(site.skipped) {
            self.write(site.skipped)?;
        }
        let inputs = self.store(&details.inputs)?;
        self.depth += 1;
        self.write(&format!(
            r#"{{"event":"enter","file":{},"line":{},"receiver":{},"type":{},"weights":{},"owner":{},"inputs":{}}}"#,
            quoted(site.file),
            site.line,
            quoted(site.receiver),
            quoted(details.type_name),
            listed(&details.weights),
            listed(&details.owner),
            inputs,
        ))
    }

    fn leave(&mut self, outputs: Option<&Found>) -> Option<()> {
        self.depth -= 1;
        if self.depth == 0 && self.passes_left > 0 {
            self.summaries.clear(); // training changes the weights between passes
        }
        let outputs = match outputs {
            Some(found) => self.store(found)?,
            None => "null".into(),
        };
        self.write(&format!(r#"{{"event":"leave","outputs":{outputs}}}"#))
    }
}

#[derive(Default)]
pub struct Details {
    pub type_name: &'static str,
    pub address: usize,
    pub weights: Vec<Weight>,
    pub owner: Vec<Weight>,
    inputs: Found,
    is_open: bool,
}

/// One call, from before its arguments are evaluated until it returns or panics.
pub struct Call {
    site: Site,
    pub(crate) is_wanted: bool,
    pub(crate) is_root: bool,
    pub(crate) details: RefCell<Details>,
}

impl Call {
    pub fn new(site: Site) -> Call {
        let is_root = spool().as_ref().is_some_and(|spool| spool.depth == 0);
        Call { site, is_wanted: is_recording(), is_root, details: RefCell::default() }
    }

    pub fn input(&self, find: &dyn Fn(&mut Found)) {
        if self.is_wanted {
            find(&mut self.details.borrow_mut().inputs);
        }
    }

    /// Comes after the last argument, so that calls among the arguments are recorded before this one.
    pub fn enter(&self) {
        let mut details = self.details.borrow_mut();
        details.inputs.sort_by_argument();
        record(|spool| {
            details.is_open = self.is_wanted && spool.is_free();
            if details.is_open { spool.enter(&self.site, &details) } else { Some(()) }
        });
        details.inputs.0.clear();
    }

    pub fn leave(&self, find: &dyn Fn(&mut Found)) {
        if std::mem::take(&mut self.details.borrow_mut().is_open) && is_recording() {
            let mut outputs = Found::default();
            find(&mut outputs);
            record(|spool| spool.leave(Some(&outputs)));
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.details.get_mut().is_open {
            record(|spool| spool.leave(None));
        }
    }
}

fn listed(weights: &[Weight]) -> String {
    let entry = |weight: &Weight| {
        let (id, address) = weight.key;
        format!("[{},{id},{address},{}]", quoted(&weight.name), weight.summary)
    };
    format!("[{}]", weights.iter().map(entry).collect::<Vec<_>>().join(","))
}

fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", character as u32),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
