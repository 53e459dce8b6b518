//! The OpenAPI description: what all calls have in common.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::{MatchedPath, Query, Request},
    middleware::Next,
    response::Response,
};
use http::Method;
use utoipa::{
    PartialSchema,
    openapi::{
        Content, InfoBuilder, ObjectBuilder, OpenApi, PathItem, Ref, Required, ResponseBuilder, Type,
        path::{Operation, Parameter, ParameterBuilder, ParameterIn},
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use super::Problem;

const ABOUT: &str = "Times are Unix milliseconds, rates are per second, and shares run from 0 to 1.";

/// The query parameters that each call takes.
pub(super) struct Parameters(BTreeMap<(String, String), Vec<String>>);

/// Adds the token, the errors and the paths' parameters.
pub(super) fn complete(mut api: OpenApi) -> OpenApi {
    api.info = InfoBuilder::new().title("Weirgate").version(env!("CARGO_PKG_VERSION")).description(Some(ABOUT)).build();
    let components = api.components.get_or_insert_default();
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.schemas.insert("Problem".to_owned(), Problem::schema());
    api.security = Some(vec![SecurityRequirement::new("token", Vec::<String>::new())]);
    let problem = ResponseBuilder::new()
        .description("Why the call was refused, or 503 while the store is away")
        .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for (path, item) in &mut api.paths.paths {
        let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let in_path: Vec<Parameter> = names.map(path_parameter).collect();
        for (_, operation) in operations(item) {
            operation.parameters.get_or_insert_default().extend(in_path.iter().cloned().map(Into::into));
            operation.responses.responses.insert("default".to_owned(), problem.clone().into());
        }
    }
    api
}

pub(super) fn operations(item: &mut PathItem) -> impl Iterator<Item = (Method, &mut Operation)> {
    let PathItem { get, put, post, patch, delete, .. } = item;
    [(Method::GET, get), (Method::PUT, put), (Method::POST, post), (Method::PATCH, patch), (Method::DELETE, delete)]
        .into_iter()
        .filter_map(|(method, operation)| Some((method, operation.as_mut()?)))
}

fn path_parameter(name: &str) -> Parameter {
    let is_name = matches!(name, "namespace" | "service");
    let schema =
        ObjectBuilder::new().schema_type(Type::String).pattern(is_name.then_some("^[a-z0-9][a-z0-9_-]{0,62}$"));
    ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Path)
        .required(Required::True)
        .schema(Some(schema))
        .build()
}

impl Parameters {
    pub(super) fn of(api: &OpenApi) -> Self {
        let mut known = BTreeMap::new();
        for (path, mut item) in api.paths.paths.clone() {
            for (method, operation) in operations(&mut item) {
                let all = serde_json::to_value(&operation.parameters).unwrap_or_default();
                let in_query = all.as_array().into_iter().flatten().filter(|parameter| parameter["in"] == "query");
                let names = in_query.filter_map(|parameter| Some(parameter["name"].as_str()?.to_owned()));
                known.insert((path.clone(), method.to_string()), names.collect());
            }
        }
        Self(known)
    }

    /// Refuses a parameter that the call does not take, since a misspelt filter would give a wrong answer.
    pub(super) async fn check(
        self: Arc<Self>,
        path: MatchedPath,
        request: Request,
        next: Next,
    ) -> Result<Response, Problem> {
        let Query(given) = Query::<Vec<(String, String)>>::try_from_uri(request.uri())?;
        if let Some(known) = self.0.get(&(path.as_str().to_owned(), request.method().to_string()))
            && let Some((name, _)) = given.iter().find(|(name, _)| !known.contains(name))
        {
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            return Err(Problem::bad(format!("`{name:.60}` is not a parameter of this call; it takes {known}")));
        }
        Ok(next.run(request).await)
    }
}
