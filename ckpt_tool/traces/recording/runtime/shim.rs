//! Stands in for rustc while `ckpt trace` runs cargo. Marked crates go to rustc.py, and all others straight on.

use std::env::{args_os, var_os};
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::{Command, exit};

/// Runs the same copy of ckpt that started cargo, whether or not it is installed.
const WRAP: &str = "import os, sys; sys.path.insert(0, os.environ['CKPT_TRACE_IMPORT_FROM']); \
    from ckpt_tool.traces.recording.rustc import main; sys.exit(main(sys.argv[1:]))";

fn main() {
    // Cargo also asks rustc for its version, before it has written its lock file. That call names no package.
    if let (Some(_), Some(spool)) = (var_os("CARGO_MANIFEST_DIR"), var_os("CKPT_TRACE_SPOOL")) {
        let _ = File::create_new(Path::new(&spool).join("under-way"));
    }
    let mut words: Vec<OsString> = Vec::new();
    if var_os("CKPT_TRACE_MARK").is_some_and(|mark| args_os().any(|word| word == mark)) {
        words.extend(var_os("CKPT_TRACE_PYTHON"));
        words.extend(["-P", "-c", WRAP].map(OsString::from));
    } else {
        words.extend(var_os("CKPT_TRACE_USER_WRAPPER"));
    }
    words.extend(args_os().skip(1));
    match Command::new(&words[0]).args(&words[1..]).status() {
        Ok(status) => exit(status.code().unwrap_or(1)),
        Err(error) => {
            eprintln!("error: cannot run {:?}: {error}", words[0]);
            exit(1)
        }
    }
}
