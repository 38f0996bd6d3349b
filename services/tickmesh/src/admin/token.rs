//! Asks for a token until its turn in the login queue has come.

use std::io::Write;
use std::time::Duration;

use serde_json::json;
use tickmesh_proto::admin::{IssueTokenRequest, IssueTokenResponse};

use crate::log::say;
use crate::remote::Remote;
use crate::table;

/// Returns an answer that has a token, and shows each place on the way there.
pub(super) async fn wait_for(
    remote: &Remote,
    request: IssueTokenRequest,
    is_json: bool,
) -> anyhow::Result<IssueTokenResponse> {
    let mut last_place = 0;
    loop {
        let answer = remote.accounts().issue_token(request.clone()).await?.into_inner();
        let place = answer.queue_place;
        if place == 0 {
            return Ok(answer);
        } else if is_json {
            // Even if it is the same, so that a reader who has gone ends the wait.
            writeln!(std::io::stdout(), "{}", table::json(&json!({ "queue_place": place })))?;
        } else if place != last_place {
            say(format_args!("place {place} in the login queue"));
        }
        last_place = place;
        tokio::time::sleep(Duration::from_secs(answer.retry_after_s.into())).await;
    }
}
