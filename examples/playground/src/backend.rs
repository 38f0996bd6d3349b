//! Stands in for a studio's backend. A real client asks its own login service, and never holds an API key.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

/// Where tokens come from, and whom they are for.
#[derive(Clone)]
pub struct Backend {
    pub program: PathBuf,
    pub control: String,
    pub account: String,
    pub name: String,
}

impl Backend {
    /// Gets a connect token, and tells of each place in the login queue. It blocks, so keep it off the frame loop.
    pub fn token(&self, mut show_place: impl FnMut(u64)) -> Result<Vec<u8>> {
        let program = self.program.display();
        let mut child = Command::new(&self.program)
            .args(["admin", "--control", &self.control, "--json", "token", "--queue", "--", &self.account, &self.name])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {program}; put it on PATH, or give --tickmesh PATH"))?;
        let mut answer = serde_json::Value::Null;
        for line in BufReader::new(child.stdout.take().expect("it is piped")).lines().map_while(Result::ok) {
            answer = serde_json::from_str(&line).unwrap_or_default();
            if let Some(place) = answer["queue_place"].as_u64() {
                show_place(place);
            }
        }
        let output = child.wait_with_output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "no token: {}", complaint.trim().trim_start_matches("error: "));
        let token = answer["token"].as_str().and_then(|token| BASE64_STANDARD.decode(token).ok());
        token.with_context(|| format!("{program} printed no token; --tickmesh must name the tickmesh binary"))
    }
}
