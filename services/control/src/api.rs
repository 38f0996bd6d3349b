//! Binds each call to its role, and writes those that change something or show private state to the audit log.

use std::future::ready;
use std::sync::Arc;

use serde::Serialize;
use tickmesh_proto::admin::account_service_server::AccountService;
use tickmesh_proto::admin::admin_service_server::AdminService;
use tickmesh_proto::admin::*;
use tonic::{Request, Response, Status, Streaming};

use crate::events::Events;
use crate::game_masters::{characters, commands, export, states, unique_items};
use crate::recordings::{Pieces, record_zone};
use crate::requests::store_failed;
use crate::{Control, accounts, mutations, parts, queries, worlds};

#[derive(Clone)]
pub(crate) struct Api(pub(crate) Arc<Control>);

fn credential<T>(request: &Request<T>) -> Option<&[u8]> {
    request.metadata().get("authorization").map(|value| value.as_bytes())
}

impl Api {
    async fn query<Q, R, F: Future<Output = Result<R, Status>>>(
        &self,
        role: Role,
        request: Request<Q>,
        answer: impl FnOnce(Arc<Control>, Q) -> F,
    ) -> Result<Response<R>, Status> {
        let outcome = match self.0.auth.authorize(credential(&request), role) {
            Ok(_) => answer(self.0.clone(), request.into_inner()).await,
            Err(refusal) => Err(refusal),
        };
        self.0.metrics.count_request(&outcome);
        outcome.map(Response::new)
    }

    /// The entry is written first, so that nothing changes without one.
    async fn mutate<Q: Serialize, R: Send + 'static, F: Future<Output = Result<R, Status>> + Send + 'static>(
        &self,
        role: Role,
        request: Request<Q>,
        answer: impl FnOnce(Arc<Control>, Q) -> F,
    ) -> Result<Response<R>, Status> {
        let actor = self.0.auth.authorize(credential(&request), role).unwrap_or_default();
        let action = std::any::type_name::<Q>().rsplit("::").next().unwrap_or_default().trim_end_matches("Request");
        self.query(role, request, async |control, request| {
            let json = serde_json::to_string(&request).unwrap_or_default();
            let work = answer(control.clone(), request);
            // In a task of its own, so that a caller who hangs up leaves nothing half done.
            let task = tokio::spawn(async move {
                control.views.fresh()?;
                let entry = control.store.access().begin_audit(&actor, action, &json).await.map_err(store_failed)?;
                let outcome = work.await;
                let words = outcome
                    .as_ref()
                    .map_or_else(|status| format!("{:?}: {}", status.code(), status.message()), |_| "ok".into());
                tracing::info!(actor, action, outcome = words, "an operator acted");
                _ = control.store.access().end_audit(entry, &words).await;
                outcome
            });
            task.await.map_err(|_| Status::internal("the call panicked"))?
        })
        .await
    }
}

/// Implements a service by the functions that have its calls' names.
macro_rules! service {
    ($service:ident { $($how:ident $role:ident $module:ident::$call:ident($request:ty) -> $response:ty;)* } $($more:tt)*) => {
        #[tonic::async_trait]
        impl $service for Api {
            $(async fn $call(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                self.$how(Role::$role, request, |control, request| async move {
                    $module::$call(&control, request).await
                })
                .await
            })*
            $($more)*
        }
    };
}

service!(AccountService {
    query IssueTokens accounts::issue_token(IssueTokenRequest) -> IssueTokenResponse;
    query IssueTokens accounts::list_characters(ListCharactersRequest) -> ListCharactersResponse;
    mutate IssueTokens accounts::create_character(CreateCharacterRequest) -> CreateCharacterResponse;
    mutate IssueTokens accounts::delete_character(DeleteCharacterRequest) -> DeleteCharacterResponse;
});

service!(AdminService {
    query Read queries::get_status(GetStatusRequest) -> GetStatusResponse;
    query Read queries::list_servers(ListServersRequest) -> ListServersResponse;
    query Read queries::list_zones(ListZonesRequest) -> ListZonesResponse;
    query Read queries::list_instances(ListInstancesRequest) -> ListInstancesResponse;
    query Read queries::list_players(ListPlayersRequest) -> ListPlayersResponse;
    query Read queries::get_player(GetPlayerRequest) -> GetPlayerResponse;
    query Read queries::get_character(GetCharacterRequest) -> GetCharacterResponse;
    query Read queries::list_ledger_entries(ListLedgerEntriesRequest) -> ListLedgerEntriesResponse;
    query Read queries::list_bans(ListBansRequest) -> ListBansResponse;
    query Read queries::list_audit_entries(ListAuditEntriesRequest) -> ListAuditEntriesResponse;
    query Operate queries::list_keys(ListKeysRequest) -> ListKeysResponse;
    mutate Operate mutations::kick_player(KickPlayerRequest) -> KickPlayerResponse;
    mutate Operate mutations::ban_account(BanAccountRequest) -> BanAccountResponse;
    mutate Operate mutations::unban_account(UnbanAccountRequest) -> UnbanAccountResponse;
    mutate Operate mutations::teleport_player(TeleportPlayerRequest) -> TeleportPlayerResponse;
    mutate Operate mutations::broadcast(BroadcastRequest) -> BroadcastResponse;
    mutate Operate mutations::grant_items(GrantItemsRequest) -> GrantItemsResponse;
    mutate Operate mutations::move_zone(MoveZoneRequest) -> MoveZoneResponse;
    mutate Operate parts::split_zone(SplitZoneRequest) -> SplitZoneResponse;
    mutate Operate parts::merge_zone(MergeZoneRequest) -> MergeZoneResponse;
    mutate Operate mutations::drain_server(DrainServerRequest) -> DrainServerResponse;
    mutate Operate mutations::cordon_server(CordonServerRequest) -> CordonServerResponse;
    mutate Operate mutations::open_instance(OpenInstanceRequest) -> OpenInstanceResponse;
    mutate Operate mutations::close_instance(CloseInstanceRequest) -> CloseInstanceResponse;
    mutate Operate mutations::set_maintenance(SetMaintenanceRequest) -> SetMaintenanceResponse;
    mutate Operate mutations::save_now(SaveNowRequest) -> SaveNowResponse;
    mutate Operate mutations::update_settings(UpdateSettingsRequest) -> UpdateSettingsResponse;
    mutate Operate mutations::create_key(CreateKeyRequest) -> CreateKeyResponse;
    mutate Operate mutations::revoke_key(RevokeKeyRequest) -> RevokeKeyResponse;
    query Read characters::find_characters(FindCharactersRequest) -> FindCharactersResponse;
    mutate Operate characters::rename_character(RenameCharacterRequest) -> RenameCharacterResponse;
    mutate Operate characters::move_character(MoveCharacterRequest) -> MoveCharacterResponse;
    mutate Operate characters::delete_character_by_id(DeleteCharacterByIdRequest) -> DeleteCharacterByIdResponse;
    mutate Operate export::export_character(ExportCharacterRequest) -> ExportCharacterResponse;
    mutate Operate commands::send_command(SendCommandRequest) -> SendCommandResponse;
    mutate Operate commands::mute_character(MuteCharacterRequest) -> MuteCharacterResponse;
    mutate Operate states::get_entity(GetEntityRequest) -> GetEntityResponse;
    mutate Operate states::list_entities(ListEntitiesRequest) -> ListEntitiesResponse;
    mutate Operate states::get_actor(GetActorRequest) -> GetActorResponse;
    mutate Operate unique_items::get_unique_item(GetUniqueItemRequest) -> GetUniqueItemResponse;
    mutate Operate unique_items::list_unique_items(ListUniqueItemsRequest) -> ListUniqueItemsResponse;
    query Read worlds::get_world_status(GetWorldStatusRequest) -> GetWorldStatusResponse;
    query Read worlds::list_world_versions(ListWorldVersionsRequest) -> ListWorldVersionsResponse;
}
    type WatchEventsStream = Events;

    async fn watch_events(&self, request: Request<WatchEventsRequest>) -> Result<Response<Events>, Status> {
        let header = credential(&request).map(<[u8]>::to_vec);
        let watch = |control: Arc<Control>, _| ready(Ok(control.events.watch(control.auth.clone(), header)));
        self.query(Role::Read, request, watch).await
    }

    type RecordZoneStream = Pieces;

    async fn record_zone(&self, request: Request<RecordZoneRequest>) -> Result<Response<Pieces>, Status> {
        self.mutate(Role::Operate, request, record_zone).await
    }

    async fn upload_world(
        &self,
        request: Request<Streaming<UploadWorldRequest>>,
    ) -> Result<Response<UploadWorldResponse>, Status> {
        self.query(Role::Operate, request, async |control, pieces| worlds::upload_world(&control, pieces).await).await
    }

    async fn publish_world(&self, request: Request<PublishWorldRequest>) -> Result<Response<PublishWorldResponse>, Status> {
        let author = self.0.auth.authorize(credential(&request), Role::Operate).unwrap_or_default();
        let is_dry_run = request.get_ref().dry_run;
        let publish = |control: Arc<Control>, request| async move { worlds::publish_world(&control, author, request).await };
        if is_dry_run {
            self.query(Role::Operate, request, publish).await
        } else {
            self.mutate(Role::Operate, request, publish).await
        }
    }
);
