//! The calls for a studio's backend.

use std::collections::BTreeMap;

use tickmesh_core::cluster::queue::{MAX_WAITING, Verdict, ask_again_in};
use tickmesh_core::format::order::Order;
use tickmesh_core::format::ticket::{SessionId, TOKEN_LIFETIME, Ticket};
use tickmesh_proto::admin::*;
use tickmesh_store::{Archived, Created, MAX_CHARACTERS, Profile};
use tickmesh_wire::EntityId;
use tickmesh_wire::notice::Reason;
use tonic::Status;

use crate::Control;
use crate::login_queue::is_in_session;
use crate::requests::{Page, check_name, check_text, retry_after, store_failed, unavailable};
use crate::rounds::MAINTENANCE;

const MAX_DATA_BYTES: usize = 16 << 10;

/// With their summaries.
pub(crate) async fn to_characters(control: &Control, profiles: Vec<Profile>) -> Result<Vec<Character>, Status> {
    let ids: Vec<_> = profiles.iter().map(|profile| profile.id).collect();
    let mut summaries = BTreeMap::new();
    for Archived { row, first_state } in control.store.archive().get(&ids).await.map_err(store_failed)? {
        match control.rules.summary(row.saved.as_deref(), first_state.as_deref()) {
            Ok(summary) => _ = summaries.insert(row.id, summary),
            Err(why) => tracing::warn!(character = row.id.0, why, "a character has no summary"),
        }
    }
    let to_character = |Profile { id, account, name, created_ms, .. }| Character {
        id: id.0,
        account_id: account,
        name,
        created_unix_ms: created_ms,
        summary: summaries.remove(&id).unwrap_or_default(),
    };
    Ok(profiles.into_iter().map(to_character).collect())
}

async fn create(control: &Control, account: &str, name: &str, data: &str) -> Result<Created, Status> {
    check_text("the character's data", data, 0..=MAX_DATA_BYTES)?;
    let refused = |why| Status::invalid_argument(format!("the game refuses the character or its data: {why}"));
    let first_state = control.rules.new_character(name, data).map_err(refused)?;
    control.store.characters().create(account, name, first_state.as_deref()).await.map_err(store_failed)
}

fn too_many() -> Status {
    Status::failed_precondition(format!("the account has {MAX_CHARACTERS} characters, which is the limit; delete one"))
}

fn out_of_ids() -> Status {
    Status::failed_precondition(format!("this database has made {} characters, which is the limit", u32::MAX - 1))
}

fn full(why: &str, retry_s: u32) -> Status {
    retry_after(Status::resource_exhausted(format!("{why}; try again in {retry_s} s")), retry_s)
}

fn in_queue(character: EntityId, queue_place: u32) -> IssueTokenResponse {
    let retry_after_s = ask_again_in(queue_place).as_secs() as u32;
    IssueTokenResponse { character_id: character.0, queue_place, retry_after_s, ..IssueTokenResponse::default() }
}

pub(crate) async fn issue_token(control: &Control, request: IssueTokenRequest) -> Result<IssueTokenResponse, Status> {
    let IssueTokenRequest { account_id: account, character_name: name, must_exist, character_data, wait_in_queue } =
        request;
    check_name("account_id", &account).and(check_name("character_name", &name))?;
    // Another replica may have ended maintenance since this one last looked.
    if control.views.fresh()?.directory.maintenance.is_some()
        && let Some(why) = control.store.cluster().values().await.map_err(store_failed)?.get(MAINTENANCE)
    {
        return Err(unavailable(&format!("the world is closed for maintenance: {why:?}"), 60));
    } else if let Some(ban) = control.store.access().ban_of(&account).await.map_err(store_failed)? {
        return Err(Status::permission_denied(format!("the account is banned: {:?}", ban.reason)));
    }
    let profile = match control
        .store
        .characters()
        .of_account(&account)
        .await
        .map_err(store_failed)?
        .into_iter()
        .find(|it| it.name == name)
    {
        Some(profile) => profile,
        None if must_exist => {
            return Err(Status::not_found(format!("the account has no character named {name:?}")));
        }
        None => match create(control, &account, &name, &character_data).await? {
            Created::New(profile) | Created::Existing(profile) => profile,
            Created::TooMany => return Err(too_many()),
            Created::OutOfIds => return Err(out_of_ids()),
        },
    };
    let view = control.views.fresh()?;
    let zone = view.cluster.first_guess(&control.world(), profile.id, profile.zone);
    if !is_in_session(control, &profile).await? {
        match control.login_queue.ask(control, profile.id, zone, wait_in_queue).await? {
            Verdict::Enter => {}
            Verdict::Wait(place) => return Ok(in_queue(profile.id, place)),
            Verdict::Full => return Err(full("the world is full here", 15)),
            Verdict::TooLong => return Err(full(&format!("{MAX_WAITING} players are waiting to log in"), 60)),
        }
    }
    let gateway = control.planning.pick_gateway(&view.cluster);
    let gateway = gateway.ok_or_else(|| unavailable("no gateway is open", 1))?;
    let ticket = Ticket { character: profile.id, session: SessionId::random(&mut rand::rng()), resume: false, zone };
    let token =
        ticket.seal(&gateway, control.clock.now(), TOKEN_LIFETIME, &control.secret.token_key(), &mut rand::rng());
    control.metrics.tokens.inc();
    Ok(IssueTokenResponse {
        token: token.to_bytes(),
        character_id: profile.id.0,
        gateway_address: gateway.address.to_string(),
        ..IssueTokenResponse::default()
    })
}

pub(crate) async fn create_character(
    control: &Control,
    request: CreateCharacterRequest,
) -> Result<CreateCharacterResponse, Status> {
    check_name("account_id", &request.account_id).and(check_name("name", &request.name))?;
    match create(control, &request.account_id, &request.name, &request.data).await? {
        Created::New(profile) => {
            Ok(CreateCharacterResponse { character: to_characters(control, vec![profile]).await?.pop() })
        }
        Created::Existing(it) => {
            Err(Status::already_exists(format!("the account has a character named {:?}", it.name)))
        }
        Created::TooMany => Err(too_many()),
        Created::OutOfIds => Err(out_of_ids()),
    }
}

pub(crate) async fn list_characters(
    control: &Control,
    request: ListCharactersRequest,
) -> Result<ListCharactersResponse, Status> {
    check_name("account_id", &request.account_id)?;
    let page = Page::parse("characters", request.page_size, &request.page_token)?;
    let all = control.store.characters().of_account(&request.account_id).await.map_err(store_failed)?;
    let (profiles, next_page_token) = page.select(all.into_iter().map(|profile| (profile.id, profile)));
    Ok(ListCharactersResponse { characters: to_characters(control, profiles).await?, next_page_token })
}

pub(crate) async fn delete_character(
    control: &Control,
    request: DeleteCharacterRequest,
) -> Result<DeleteCharacterResponse, Status> {
    check_name("account_id", &request.account_id)?;
    let id = EntityId(request.character_id);
    if !control.store.characters().delete(&request.account_id, id).await.map_err(store_failed)? {
        return Err(Status::not_found(format!("the account has no character {id}")));
    }
    // A zone that misses this is fenced at its next checkpoint.
    control.orders.give(&Order::Kick(Some(id), Reason::NoSuchCharacter.into())).await;
    Ok(DeleteCharacterResponse {})
}
