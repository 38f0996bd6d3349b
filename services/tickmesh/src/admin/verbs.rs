//! What `admin` can be asked.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Subcommand, ValueEnum};

use super::{game_masters, worlds};
use crate::flags::{SettingFlags, duration};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Switch {
    On,
    Off,
}

/// Numbered as in the API.
#[derive(Clone, Copy, ValueEnum)]
pub(super) enum RoleName {
    Read = 1,
    Operate,
    IssueTokens,
}

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Summarise the world
    Status,
    /// List gateways and zone servers
    Servers,
    /// List the zones that always run
    Zones,
    /// List the open instances
    Instances,
    /// List the players in the world
    Players {
        /// Only those in this zone
        #[arg(long = "in", value_name = "ZONE")]
        zone: Option<String>,
    },
    /// Show one player, with its netcode health
    Player { character: u64 },
    /// Show a stored character, with its balances
    Character { character: u64 },
    /// List a character's ledger history, newest first
    Ledger {
        character: u64,
        /// At most this many entries
        #[arg(long, value_name = "N", default_value_t = 1_000)]
        limit: usize,
    },
    /// List the bans in force
    Bans,
    /// List the audit log, newest first
    Audit {
        /// At most this many entries
        #[arg(long, value_name = "N", default_value_t = 1_000)]
        limit: usize,
    },
    /// Print events as they happen
    Events,
    /// End a player's session
    Kick {
        character: u64,
        /// Shown to the player
        #[arg(long, default_value = "")]
        reason: String,
    },
    /// End an account's sessions, and refuse its logins
    Ban {
        account: String,
        /// Shown to the player
        #[arg(long, default_value = "")]
        reason: String,
        /// For how long [default: until it is unbanned]
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        span: Option<Duration>,
    },
    /// Lift a ban
    Unban { account: String },
    /// Move a player
    #[command(allow_negative_numbers = true)]
    Teleport {
        character: u64,
        x: f32,
        y: f32,
        z: f32,
        /// On which map
        #[arg(long, default_value = "main")]
        map: String,
    },
    /// Send words to every player
    Broadcast { text: String },
    /// Give a character items, or with a negative amount take them
    #[command(allow_negative_numbers = true)]
    Grant {
        character: u64,
        item: String,
        amount: i64,
        /// A grant that is repeated under its key changes nothing
        #[arg(long, value_name = "KEY", default_value = "")]
        idempotency_key: String,
    },
    /// Move a running zone to a server and pin it there; with no server, unpin it
    MoveZone { zone: String, server: Option<String> },
    /// Split a zone or one of its parts in two; it then stays split until it is merged
    Split { zone: String },
    /// Merge a part into the others; with the zone's own name, merge all its parts
    Merge { zone: String },
    /// Fetch a zone's last minute or so, for `tickmesh replay`. It holds players' names and chat
    Record {
        zone: String,
        /// The file to write
        #[arg(long, value_name = "FILE")]
        out: std::path::PathBuf,
        /// Go on recording for this long, up to an hour
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        span: Option<Duration>,
    },
    /// Move a server's zones or clients elsewhere, and give it no more
    Drain { server: String },
    /// Give a server no new zones or clients
    Cordon { server: String },
    /// End a cordon or a drain
    Uncordon { server: String },
    /// Open a private copy of a map
    OpenInstance { map: String, key: String },
    /// Send an instance's players to their exits, and close it
    CloseInstance { instance: String },
    /// Refuse new logins, or allow them again
    Maintenance {
        switch: Switch,
        /// Shown to players
        #[arg(long, default_value = "")]
        reason: String,
        /// Also save and disconnect everyone
        #[arg(long)]
        kick: bool,
    },
    /// Have every zone save, and wait until that is committed
    Save,
    /// Show the settings, or change them in every zone
    Settings {
        /// Go back to the flags that control started with
        #[arg(long)]
        reset: bool,
        #[command(flatten)]
        changes: SettingFlags,
    },
    /// List API keys
    Keys,
    /// Make an API key, and print its secret
    CreateKey {
        name: String,
        #[arg(required = true, value_delimiter = ',')]
        roles: Vec<RoleName>,
    },
    /// Stop a key from working
    RevokeKey { name: String },
    /// Print a connect token in base64, making the character if need be
    Token {
        account: String,
        character: String,
        /// Write its bytes to this file instead
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// If the character is made: JSON for the game's rules
        #[arg(long, value_name = "JSON", default_value = "", hide_default_value = true)]
        data: String,
        /// If the world is full, wait in the login queue and print the place
        #[arg(long)]
        queue: bool,
    },
    /// List an account's characters
    Characters { account: String },
    /// Make a character
    CreateCharacter {
        account: String,
        name: String,
        /// JSON for the game's rules, such as its class and looks
        #[arg(long, value_name = "JSON", default_value = "", hide_default_value = true)]
        data: String,
    },
    /// Delete a character
    DeleteCharacter { account: String, character: u64 },
    /// Publish a world, and look at its versions
    #[command(subcommand)]
    World(worlds::Verb),
    #[command(flatten)]
    GameMaster(game_masters::Verb),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}
