//! Shows unique items, and where they have been.

use tickmesh_core::format::ledger::Holder;
use tickmesh_core::format::unique::{MAX_LISTED, Unique, UniqueId};
use tickmesh_proto::admin::*;
use tickmesh_store::UniqueEntry;
use tonic::Status;

use crate::Control;
use crate::queries::find_profile;
use crate::requests::{Page, check_name, store_failed};

fn to_unique_item(unique: Unique) -> UniqueItem {
    UniqueItem { id: unique.id.to_string(), item: unique.item, holder: unique.holder.to_string(), data: unique.json }
}

/// Reads a holder as the API writes one.
fn parse_holder(text: &str) -> Result<Holder, Status> {
    let holder = Holder::from_stored(text);
    if holder.to_string() != text {
        return Err(Status::invalid_argument("holder must be character:ID, named:NAME or world"));
    } else if let Holder::Named(name) = &holder {
        check_name("the holder's name", name)?;
    }
    Ok(holder)
}

/// Up to `limit` of a holder's items, in order of id: the first, or those after an id.
pub(super) async fn items_of(
    control: &Control,
    holder: &Holder,
    mut after: Option<UniqueId>,
    limit: usize,
) -> Result<Vec<Unique>, Status> {
    let mut items = Vec::new();
    loop {
        let batch = control.store.uniques().of(holder, after).await.map_err(store_failed)?;
        let is_last = batch.len() < MAX_LISTED;
        after = batch.last().map(|unique| unique.id);
        items.extend(batch);
        if is_last || items.len() >= limit {
            items.truncate(limit);
            return Ok(items);
        }
    }
}

pub(crate) async fn get_unique_item(
    control: &Control,
    request: GetUniqueItemRequest,
) -> Result<GetUniqueItemResponse, Status> {
    let id = request.unique_item_id.parse::<UniqueId>().map_err(Status::invalid_argument)?;
    let page = Page::<i64>::parse("unique item entries", request.page_size, &request.page_token)?;
    let unique = control.store.uniques().get(id).await.map_err(store_failed)?;
    let unique = unique.ok_or_else(|| Status::not_found(format!("there is no unique item {id}")))?;
    let history =
        control.store.uniques().history(id, page.after.unwrap_or(0), page.limit()).await.map_err(store_failed)?;
    let (entries, next_page_token) = page.cut(history.into_iter().map(|entry| {
        let UniqueEntry { number, at_us, key, from, to, json } = entry;
        (number, UniqueItemEntry { key, unix_ms: at_us / 1_000, from, to, data: json.unwrap_or_default() })
    }));
    Ok(GetUniqueItemResponse { unique_item: Some(to_unique_item(unique)), entries, next_page_token })
}

pub(crate) async fn list_unique_items(
    control: &Control,
    request: ListUniqueItemsRequest,
) -> Result<ListUniqueItemsResponse, Status> {
    let holder = parse_holder(&request.holder)?;
    let page = Page::<UniqueId>::parse("unique items", request.page_size, &request.page_token)?;
    let found = items_of(control, &holder, page.after, page.limit() as usize).await?;
    // A deleted character keeps its items.
    if let Holder::Character(id) = &holder
        && found.is_empty()
    {
        find_profile(control, id.0).await?;
    }
    let (unique_items, next_page_token) = page.cut(found.into_iter().map(|unique| (unique.id, to_unique_item(unique))));
    Ok(ListUniqueItemsResponse { unique_items, next_page_token })
}
