//! Sends a game master's commands to the rules, and mutes players.

use std::time::Duration;

use serde::de::IgnoredAny;
use tickmesh_core::format::actor::{Address, Body, MAX_MESSAGE_BYTES, MessageId, Refusal, StoredMessage};
use tickmesh_core::format::question::{Answer, Question};
use tickmesh_proto::admin::send_command_request::Target;
use tickmesh_proto::admin::{MuteCharacterRequest, MuteCharacterResponse, SendCommandRequest, SendCommandResponse};
use tickmesh_wire::EntityId;
use tonic::Status;

use super::{plain_cause, to_address};
use crate::Control;
use crate::queries::{find_profile, find_zone};
use crate::requests::{check_name, check_text, store_failed, unavailable};

const MAX_KEY_BYTES: usize = 100;
/// How long a call waits for an actor's answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// A fraction of the 250 ms in which a server finds the command.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

fn random_key() -> String {
    format!("{:032x}", rand::random::<u128>())
}

fn from_operator(control: &Control, key: &str, to: Address, body: Body) -> StoredMessage {
    let id = MessageId::new(control.clock.now(), rand::random());
    StoredMessage { to, id, from: Address::new(Address::OPERATOR, key), body }
}

pub(crate) async fn send_command(
    control: &Control,
    request: SendCommandRequest,
) -> Result<SendCommandResponse, Status> {
    let SendCommandRequest { target, command, key } = request;
    check_text("command", &command, 1..=MAX_MESSAGE_BYTES)?;
    if let Err(error) = serde_json::from_str::<IgnoredAny>(&command) {
        return Err(Status::invalid_argument(format!("command is not JSON: {error}")));
    }
    match target {
        None => Err(Status::invalid_argument("one of entity_id, zone and actor is needed")),
        Some(Target::Actor(actor)) => command_actor(control, to_address(actor)?, command, key).await,
        Some(_) if !key.is_empty() => {
            Err(Status::invalid_argument("key is only for an actor, since a zone does not remember commands"))
        }
        Some(Target::EntityId(id)) => {
            let absent = Status::not_found(format!("entity {id} is not in the world"));
            command_zones(
                control,
                Question::Entity(EntityId(id)),
                Question::CommandEntity(EntityId(id), command),
                absent,
            )
            .await
        }
        Some(Target::Zone(name)) => {
            check_name("zone", &name)?;
            let (id, _) = find_zone(control, &*control.views.fresh()?, &name)?;
            let absent = unavailable(&format!("the zone {name:?} is not running"), 3);
            let finder = Question::Entities { zone: id, kind: None, after: EntityId(u64::MAX), limit: 0 };
            command_zones(control, finder, Question::CommandZone(id, command), absent).await
        }
    }
}

/// `absent` is the error if no server has the command's entity or zone.
async fn command_zones(
    control: &Control,
    finder: Question,
    command: Question,
    absent: Status,
) -> Result<SendCommandResponse, Status> {
    match control.orders.command(&finder, &command).await.answer_or("so the command may or may not have run")? {
        Some(Answer::Command(Ok(answer))) => Ok(SendCommandResponse { answer, key: String::new(), repeated: false }),
        Some(Answer::Command(Err(why))) => {
            Err(Status::failed_precondition(format!("the game refuses the command: {}", plain_cause(&why))))
        }
        Some(Answer::Entities(_)) => Err(Status::internal("a zone answered another question")),
        None => Err(absent),
    }
}

async fn command_actor(
    control: &Control,
    actor: Address,
    command: String,
    key: String,
) -> Result<SendCommandResponse, Status> {
    let key = if key.is_empty() { random_key() } else { key };
    check_text("key", &key, 1..=MAX_KEY_BYTES)?;
    control.rules.check_actor_command(&actor, &command).map_err(|why| Status::invalid_argument(plain_cause(&why)))?;

    let message = from_operator(control, &key, actor, Body::Command(command));
    let repeated = !control.store.actors().post(message.clone()).await.map_err(|error| {
        unavailable(&format!("the database failed: {error}; the command may be stored, so use its key {key:?}"), 3)
    })?;
    if repeated && !control.store.actors().has_posted(&message).await.map_err(store_failed)? {
        return Err(Status::already_exists(format!("the key {key:?} has been used for another command")));
    }
    match tokio::time::timeout(PATIENCE, await_answer(control, &message.from)).await {
        Ok(Ok(answer)) => Ok(SendCommandResponse { answer, key, repeated }),
        Ok(Err(refusal)) => Err(refused(&refusal)),
        Err(_) if repeated => Err(Status::deadline_exceeded(format!(
            "the command was stored before under the key {key:?}; it has yet to be handled, or was over a day ago"
        ))),
        Err(_) => Err(Status::deadline_exceeded(format!(
            "the command is stored, and will be handled; for its answer, repeat it under the key {key:?}"
        ))),
    }
}

/// Waits for ever. A database that fails now does not undo the command, so it is asked again.
async fn await_answer(control: &Control, operator: &Address) -> Result<String, Refusal> {
    loop {
        if let Ok(Some(answer)) = control.store.actors().answer(operator).await {
            return answer;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn refused(refusal: &Refusal) -> Status {
    match refusal {
        Refusal::Failed => Status::internal("the actor failed; a zone server's log has the cause"),
        _ => {
            Status::failed_precondition(format!("the actor refuses the command: {}", plain_cause(&refusal.to_string())))
        }
    }
}

pub(crate) async fn mute_character(
    control: &Control,
    request: MuteCharacterRequest,
) -> Result<MuteCharacterResponse, Status> {
    if !control.rules.has_shared_state() {
        return Err(Status::failed_precondition("the game declares no topics or actors, so its zones take no mutes"));
    }
    let id = find_profile(control, request.character_id).await?.id;
    let duration = Duration::from_secs(request.duration_s.into());
    let until = if duration.is_zero() { Duration::ZERO } else { control.clock.now() + duration };
    let message = from_operator(control, &random_key(), Address::of(id), Body::Mute(until));
    control.store.actors().post(message).await.map_err(store_failed)?;
    Ok(MuteCharacterResponse {})
}
