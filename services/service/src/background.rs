//! Long work that must not make a tick late.

use tokio::sync::oneshot;

/// Runs `work` on a thread of its own, which on Linux yields to every other, as do the threads that it starts.
/// Fails if it panics.
pub async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    let (sender, outcome) = oneshot::channel();
    let run = move || {
        // Elsewhere this would slow the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(19);
        _ = sender.send(work());
    };
    std::thread::Builder::new().name("background".into()).spawn(run).map_err(|error| error.to_string())?;
    outcome.await.map_err(|_| "it panicked; the log has the message".into())
}
