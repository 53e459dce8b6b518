//! Named tokens, for admins.

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Problem,
    extract::{Admin, Body, Id},
};
use crate::{Grant, Role, Tokens, context::Shared};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    #[schema(example = "on-call")]
    name: String,
    role: Role,
}

#[derive(Serialize, ToSchema)]
struct IssuedToken {
    name: String,
    role: Role,
    /// The secret. It cannot be had again.
    token: String,
    /// It logs a browser in.
    link: String,
}

pub(super) fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(tokens, create_token)).routes(routes!(revoke_token))
}

/// The tokens that are valid, without their secrets.
#[utoipa::path(get, path = "/tokens", tag = "tokens", responses((status = OK, body = [Grant])))]
async fn tokens(State(context): State<Shared>, _: Admin) -> Result<Json<Vec<Grant>>, Problem> {
    let all = Tokens::of(&context.store).list().await?;
    Ok(Json(all.into_iter().filter(|grant| grant.is_valid(context.now())).collect()))
}

/// Makes a token that every console of this store accepts.
#[utoipa::path(post, path = "/tokens", tag = "tokens", request_body = NewToken, responses((status = OK, body = IssuedToken)))]
async fn create_token(
    State(context): State<Shared>,
    Admin(author): Admin,
    Body(NewToken { name, role }): Body<NewToken>,
) -> Result<Json<IssuedToken>, Problem> {
    let (grant, token) = Tokens::of(&context.store).create(&name, role, &author).await?;
    Ok(Json(IssuedToken { name: grant.name, role, link: context.url.login_link(&token), token }))
}

/// Revokes the token with this name: here at once, and at other consoles within seconds.
#[utoipa::path(delete, path = "/tokens/{id}", tag = "tokens", responses((status = OK, body = [Grant])))]
async fn revoke_token(
    State(context): State<Shared>,
    Admin(author): Admin,
    Id(name): Id,
) -> Result<Json<Vec<Grant>>, Problem> {
    let revoked = Tokens::of(&context.store).revoke(&name, &author).await?;
    if revoked.is_empty() {
        return Err(Problem::missing("no valid token has this name"));
    }
    context.door.refresh(context.now()).await?;
    Ok(Json(revoked))
}
