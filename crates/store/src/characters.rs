//! Accounts' characters: made, listed, renamed, moved and deleted.

use sqlx::Connection;
use tickmesh_core::format::actor::Address;
use tickmesh_core::format::actor_storage::StoredPlayer;
use tickmesh_core::format::storage::Row;
use tickmesh_wire::{EntityId, ZoneId};

use crate::connect::{fetch, wall_ms};
use crate::counters::CHARACTER;
use crate::{Store, StoreError, players};

/// Characters of one account.
pub const MAX_CHARACTERS: usize = 100;

/// A character, without its state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Profile {
    /// Its id for life.
    pub id: EntityId,
    /// The studio's id of its player.
    pub account: String,
    /// Its name.
    pub name: String,
    /// When it was made, in milliseconds since the Unix epoch.
    pub created_ms: i64,
    /// The zone of its last checkpoint.
    pub zone: ZoneId,
    /// Whether that checkpoint has a session.
    pub in_session: bool,
}

/// What came of making a character.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Created {
    /// It is new.
    New(Profile),
    /// The account has one of that name.
    Existing(Profile),
    /// The account has [`MAX_CHARACTERS`].
    TooMany,
    /// Every id has been used.
    OutOfIds,
}

type Columns = (i64, String, String, i64, i64, Option<i64>);
const OF_ACCOUNT: &str = "SELECT characters.id, account, name, created_ms, zone, session
    FROM characters JOIN entities ON entities.id = characters.id WHERE account = $1 ORDER BY characters.id";

fn to_profile((id, account, name, created_ms, zone, session): Columns) -> Profile {
    Profile {
        id: EntityId(id as u64),
        account,
        name,
        created_ms,
        zone: ZoneId(zone as u64),
        in_session: session.is_some(),
    }
}

/// Accounts' characters.
pub struct Characters<'a> {
    store: &'a Store,
}

impl<'a> Characters<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// An account's characters, oldest first.
    pub async fn of_account(&self, account: &str) -> Result<Vec<Profile>, StoreError> {
        Ok(self.store.rows(sql!(OF_ACCOUNT, account)).await?.into_iter().map(to_profile).collect())
    }

    /// One character.
    pub async fn profile(&self, id: EntityId) -> Result<Option<Profile>, StoreError> {
        let text = "SELECT characters.id, account, name, created_ms, zone, session
            FROM characters JOIN entities ON entities.id = characters.id WHERE characters.id = $1";
        Ok(self.store.rows(sql!(text, id.0 as i64)).await?.pop().map(to_profile))
    }

    /// Up to 16 characters of a name, in any letter case and with exact matches first.
    pub async fn named(&self, name: &str) -> Result<Vec<StoredPlayer>, StoreError> {
        self.store.timed(async { players::named(self.store.hold().await?.get(), name).await }).await
    }

    /// Makes a character that has not played yet.
    pub async fn create(&self, account: &str, name: &str, first_state: Option<&[u8]>) -> Result<Created, StoreError> {
        self.store
            .timed(async {
                let mut held = self.store.hold().await?;
                let mut transaction = held.get().begin().await?;
                // Zones put back the rows of live characters that the database has lost.
                let newest = sql!("SELECT id FROM entities WHERE id < 4294967296 ORDER BY id DESC LIMIT 1");
                if let Some((id,)) = fetch(&mut transaction, newest).await?.pop() {
                    self.store.counters().note(CHARACTER, id);
                }
                // The counter's lock also makes two creations for one account take turns.
                let id = self.store.counters().next(&mut transaction, CHARACTER).await?;
                let created_ms = wall_ms();
                let mut others: Vec<Columns> = fetch(&mut transaction, sql!(OF_ACCOUNT, account)).await?;
                if let Some(index) = others.iter().position(|other| other.2 == name) {
                    return Ok(Created::Existing(to_profile(others.swap_remove(index))));
                } else if others.len() >= MAX_CHARACTERS {
                    return Ok(Created::TooMany);
                } else if id >= u32::MAX.into() {
                    return Ok(Created::OutOfIds);
                }
                let text = "INSERT INTO characters (id, account, name, created_ms, first_state)
                    VALUES ($1, $2, $3, $4, $5)";
                sql!(text, id, account, name, created_ms, first_state.map(<[u8]>::to_vec))
                    .execute(&mut *transaction)
                    .await?;
                sql!("INSERT INTO entities (id) VALUES ($1)", id).execute(&mut *transaction).await?;
                transaction.commit().await?;
                self.store.counters().note(CHARACTER, id);
                Ok(Created::New(to_profile((id, account.into(), name.into(), created_ms, 0, None))))
            })
            .await
    }

    /// Renames a character, if it exists. Returns false if its account has another of that name.
    pub async fn rename(&self, id: EntityId, name: &str) -> Result<bool, StoreError> {
        let rename = async {
            let update = sql!("UPDATE characters SET name = $2, is_renamed = 1 WHERE id = $1", id.0 as i64, name);
            let mut held = self.store.hold().await?;
            let outcome = update.execute(held.get()).await;
            match outcome {
                Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(false),
                outcome => outcome.map(|_| true),
            }
        };
        self.store.timed(rename).await
    }

    /// Stores a row's zone and state as those of a character that is live nowhere. Returns false if the stored row no
    /// longer has that epoch and tick. The new generation fences any zone that still has it, or is logging it in.
    pub async fn relocate(&self, row: &Row) -> Result<bool, StoreError> {
        let text = "UPDATE entities SET generation = generation + 1, hop = 0, zone = $2, zone_generation = 0,
            session = NULL, saved = $3 WHERE id = $1 AND generation = $4 AND hop = $5 AND tick = $6";
        let saved = row.saved.as_ref().map(|bytes| bytes.to_vec());
        let (generation, hop) = (i64::from(row.epoch.generation), i64::from(row.epoch.hop));
        let swap = sql!(text, row.id.0 as i64, row.zone.0 as i64, saved, generation, hop, row.tick.0 as i64);
        self.store.change(swap).await
    }

    /// Deletes a character. Returns false if the account has no such one.
    pub async fn delete(&self, account: &str, id: EntityId) -> Result<bool, StoreError> {
        self.store
            .timed(async {
                let id = id.0 as i64;
                let mut held = self.store.hold().await?;
                let mut transaction = held.get().begin().await?;
                let delete = sql!("DELETE FROM characters WHERE id = $1 AND account = $2", id, account);
                if delete.execute(&mut *transaction).await?.rows_affected() == 0 {
                    return Ok(false);
                }
                // The highest generation fences whichever zone still has it.
                let fence =
                    "UPDATE entities SET generation = 4294967295, session = NULL, saved = NULL, awaits_transfer = 0
                WHERE id = $1";
                sql!(fence, id).execute(&mut *transaction).await?;
                let waiting =
                    sql!("DELETE FROM messages WHERE kind = $1 AND key = $2", Address::CHARACTER, id.to_string());
                waiting.execute(&mut *transaction).await?;
                transaction.commit().await.map(|()| true)
            })
            .await
    }
}
